"""The `implementations` of a project: what is declared about each, and importing it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import UsageError
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList
from trialyard._hosted.libraries import ADAPTER_KEYS, is_adapter
from trialyard._hosted.llm import settings as llm_settings
from trialyard._hosted.llm.implementation import model_actor
from trialyard._hosted.llm.settings import ModelSettings, is_model
from trialyard._project.datatypes import BROKEN, PLAIN, DataType, ProjectTypes, encode_config
from trialyard._project.imports import import_object
from trialyard._project.spec_file import DeclaredTypes
from trialyard._sessions.catalog import Implementation
from trialyard._sessions.policy import check_implementation
from trialyard._spaces.space import UNTYPED_CONFIG

ParticipantKind = Literal["environment", "actor"]

_ENDPOINT_KEYS = ("endpoint", "endpoints")
_KEYS: dict[ParticipantKind, tuple[str, ...]] = {
    "environment": ("run", "config_type", "config", *ADAPTER_KEYS, *_ENDPOINT_KEYS),
    "actor": ("run", "classes", "config_type", "config", "blocking", *_ENDPOINT_KEYS),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ListedImplementation:
    """An implementation as the project file describes it."""

    kind: ParticipantKind
    name: str
    target: str
    """`module:attribute` or an adapter, or empty if it only runs elsewhere or has a mistake."""
    endpoint: str
    """For the seats that name none."""
    entry: Node
    where: str
    classes: tuple[str, ...]
    config_type: DataType | None
    """Its own, or else the one that all its seats have."""
    config: Node
    encoded_config: bytes | None
    varies_by_class: bool
    """Its classes differ in their config types."""
    blocking: bool
    model: ModelSettings | None

    def load(self, root: Path, report: ProblemList) -> Implementation | None:
        if not self.target:
            return None
        try:
            if self.model:
                return model_actor(self.name, self.model, self.classes)
            run = import_object(root, self.target)
            check_implementation(run, self.kind)
        except UsageError as error:
            report.add(self.where, f'{self.kind} implementation "{self.name}": {error}')
            return None
        space = self.config_type.config_space if self.config_type else UNTYPED_CONFIG
        return Implementation(
            name=self.name,
            run=run,
            classes=self.classes,
            config_space=None if self.varies_by_class else space,
            config=self.encoded_config,
            blocking=self.blocking,
        )


Listing = Mapping[ParticipantKind, Mapping[str, ListedImplementation]]


def listed_for(listing: Listing, kind: ParticipantKind, seat: Node) -> ListedImplementation | None:
    """The implementation that a seat names, or else the one that plays it by default."""
    if name := ProblemList().get(seat, "implementation", scalars.name, ""):
        return listing[kind].get(name)
    known = () if seat["endpoint"].value else listing[kind].values()
    actor_class = seat["actor_class"].value
    return next((e for e in known if kind == "environment" or actor_class in e.classes), None)


def read_listing(
    node: Node, declared: DeclaredTypes, types: ProjectTypes, report: ProblemList
) -> Listing:
    section = report.section(node, "implementations", [*(f"{kind}s" for kind in _KEYS), "scorers"])
    return {
        kind: {
            name: _read(kind, name, entry, declared, types, report)
            for name, entry in report.entries(section[f"{kind}s"], f"{kind}s").items()
        }
        for kind in _KEYS
    }


def with_own_config(node: Node) -> Iterator[tuple[ParticipantKind, str]]:
    """Yield the implementations that are models or have a `config_type`, and check nothing."""
    for kind in _KEYS:
        for name, entry in ProblemList().entries(node[f"{kind}s"], "").items():
            has_type = ProblemList().section(entry, name, ["config_type"])["config_type"].given
            if has_type or _runs_model(_as_mapping(entry)):
                yield kind, name


def _as_mapping(entry: Node) -> Node:
    """An entry that is only a text is short for `{run: TEXT}`."""
    return entry if isinstance(entry.value, dict) else Node({"run": entry}, entry.where)


def _runs_model(entry: Node) -> bool:
    return is_model(str(entry["run"].value).strip())


def _read(
    kind: ParticipantKind,
    name: str,
    node: Node,
    declared: DeclaredTypes,
    types: ProjectTypes,
    report: ProblemList,
) -> ListedImplementation:
    node = _as_mapping(node)
    is_llm = kind == "actor" and _runs_model(node)
    keys = ("run", "classes", *_ENDPOINT_KEYS, *llm_settings.KEYS) if is_llm else _KEYS[kind]
    entry = report.section(node, name, keys)
    places = [key for key in _ENDPOINT_KEYS if entry[key].given]
    if len(places) > 1:
        report.add(entry["endpoints"].where, 'write "endpoint" or "endpoints", not both.')
    run = entry["run"] if places else report.require(entry, "run", f'the implementation "{name}"')
    classes = report.names(entry["classes"], "classes")
    for unknown in classes.keys() - declared.classes.keys():
        report.unknown(classes.pop(unknown).where, "actor class", unknown, declared.classes)

    candidates: set[DataType | None]
    hosted = kind == "environment" and is_adapter(str(run.value))
    if hosted and entry["config_type"].given:
        report.add(entry["config_type"].where, "an adapter's config has no type. Remove this.")
    if hosted:
        candidates = {PLAIN}
    elif own_type := types.named(entry, "config_type"):
        candidates = {own_type}
    elif kind == "environment":
        candidates = {declared.environment_config}
    else:
        candidates = {declared.classes[each].config for each in classes or declared.classes}
    varies = len(candidates) > 1
    if varies and entry["config"].given and BROKEN not in candidates:
        report.add(
            entry["config"].where,
            f'"{name}" has a config, but may play classes with different config types. '
            'Give it a "config_type", or narrow its "classes".',
        )
    config_type = None if varies else next(iter(candidates), None)
    config = None if varies else encode_config(config_type, entry["config"], "config", report)[0]
    return ListedImplementation(
        kind=kind,
        name=name,
        target=report.read(run, "run", scalars.name if hosted or is_llm else read_target, ""),
        endpoint=report.get(entry, places[0], scalars.endpoints, "?") if places else LOCAL,
        entry=entry,
        where=run.where,
        classes=tuple(classes),
        config_type=config_type,
        config=entry["config"],
        encoded_config=config,
        varies_by_class=varies,
        blocking=report.get(entry, "blocking", scalars.boolean, False),
        model=llm_settings.read_settings(entry, report) if is_llm else None,
    )


def read_target(node: Node) -> str:
    module, _, attribute = (part.strip() for part in scalars.name(node).partition(":"))
    is_file = module.endswith(".py")
    if is_file or not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
        raise scalars.expected("MODULE:FUNCTION", node, 'For actors/bots.py, "actors.bots:play".')
    return f"{module}:{attribute}"
