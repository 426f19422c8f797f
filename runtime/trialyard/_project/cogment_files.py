"""The files of Cogment programs: the orchestrator's parameter file, and `cog_settings.py`."""

import logging
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.descriptor import FileDescriptor

from trialyard._base.errors import Problem, ProjectError
from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._base.locations import GENERATED
from trialyard._base.settings import read_limits
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList, shown
from trialyard._core.spec import TrialSpec
from trialyard._hosted.llm.settings import is_model
from trialyard._project.datatypes import DataType, ProjectTypes
from trialyard._project.implementations import ParticipantKind, with_own_config
from trialyard._project.imports import extend_path, import_protos
from trialyard._project.protos import Proto, compile_protos, forget_bytecode, module_name
from trialyard._project.spec_file import DeclaredTypes, SpecFile, locate
from trialyard._project.yaml_reader import read_yaml_file
from trialyard._spaces.written import read_message
from trialyard._wire.cogment_pb2 import TrialParams
from trialyard._wire.value_pb2 import Value

_FILE_MAX_INACTIVITY = 30
_COGMENT_KEYS = ("import", "trial", "environment", "actor_classes")


def read_parameter_file(path: Path, limits: Limits = DEFAULT_LIMITS) -> TrialParams:
    """Read `trial_params` as Cogment's orchestrator does. Hooks may fill in what is missing."""
    report = ProblemList()
    document = read_yaml_file(Path(path), report, limits)
    node = report.section(document, shown(path), ["trial_params"], lenient=True)["trial_params"]
    if not node.given:  # Cogment allows it, for hooks to fill in
        logging.getLogger("trialyard").warning('%s has no "trial_params" to read.', shown(path))
    params = read_message(TrialParams(), node, "trial_params", report)
    if not (node["max_inactivity"].given or node["maxInactivity"].given):
        params.max_inactivity = _FILE_MAX_INACTIVITY
    actors = node["actors"].value if isinstance(node["actors"].value, list) else []
    for service in (node["environment"], node["datalog"], *actors):
        report.get(service, "endpoint", scalars.endpoint, "")
    report.raise_any()
    return params


class SpecTypes(NamedTuple):
    """The types that a spec file declares, with the protos that define them."""

    root: Path
    protos: list[Proto]
    files: tuple[FileDescriptor, ...]
    declared: DeclaredTypes
    own_configs: frozenset[tuple[ParticipantKind, str]]
    """The listed implementations whose config need not have the declared type."""

    def unknown_class(self, spec: TrialSpec) -> str:
        """Name an actor class that is not declared here, and so suggests another project."""
        classes = {each.actor_class for each in spec.actors}
        return min(classes - self.declared.classes.keys(), default="")

    def applied_to(self, spec: TrialSpec) -> TrialSpec:
        """Give a spec from Cogment's protocol, which names no types, those of its classes."""

        def typed(actor: Any) -> Any:
            types = self.declared.classes[actor.actor_class]
            return replace(
                self._with_config_type("actor", actor, types.config),
                observation_type=types.observation.name,
                action_type=types.action.name,
                observation_shape=types.observation.shape,
                action_shape=types.action.shape,
            )

        declared = self.declared.environment_config
        environment = self._with_config_type("environment", spec.environment, declared)
        return replace(spec.with_players(typed), environment=environment)

    def _with_config_type(self, kind: ParticipantKind, seat: Any, declared: DataType | None) -> Any:
        """A config that may have another type stays bytes, since the wrong one would misread it."""
        name = seat.implementation
        others = (each for role, each in self.own_configs if role == kind)
        if is_model(name) or any(name in (each, "") for each in others):
            return seat
        if declared and declared.message and seat.config is not None:
            return replace(seat, config_type=declared.name)
        return seat


def read_spec_types(path: str | os.PathLike[str] | None) -> SpecTypes:
    """Read the part of a spec file that Cogment defines. No implementation is imported."""
    spec_file, report = locate(path), ProblemList()
    root = spec_file.parent
    document = read_yaml_file(spec_file, report, read_limits())
    entries = report.entries(document, spec_file.name)
    cogment_part = {key: node for key, node in entries.items() if key in _COGMENT_KEYS}
    file = SpecFile(Node(cogment_part, document.where), report)
    protos = compile_protos(root, file.listed_protos(), report)
    extend_path(root, protos or ())
    descriptors = None if protos is None else import_protos(root, protos, report)
    declared = file.declared_types(ProjectTypes(descriptors, report))
    report.raise_any()
    own_configs = frozenset(with_own_config(document["implementations"]))
    return SpecTypes(root, protos or [], descriptors or (), declared, own_configs)


def write_cogment_modules(
    path: str | os.PathLike[str] | None, output: Path | None = None
) -> list[Path]:
    """Write `cog_settings.py`, with the `_pb2` modules and their stubs beside it.

    `output` is the settings file, or a folder for it. It defaults to the spec's folder.
    """
    root, protos, _, declared, _ = read_spec_types(path)
    settings = Path(output or root).absolute()
    if settings.suffix != ".py":
        settings /= "cog_settings.py"
    modules = [module for proto in protos for module in proto.outputs]
    files = {settings.parent / each: (root / GENERATED / each).read_bytes() for each in modules}
    files[settings] = _settings_source(protos, declared).encode()
    for target, content in files.items():
        _write(target, content)
    return list(files)


def _write(target: Path, content: bytes) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as scratch:
            Path(scratch, target.name).write_bytes(content)
            Path(scratch, target.name).replace(target)
        forget_bytecode(target)
    except OSError as error:
        problem = Problem(shown(target), f"cannot be written: {error.strerror}.")
        raise ProjectError([problem]) from None


def _settings_source(protos: list[Proto], declared: DeclaredTypes) -> str:
    modules = [proto.module for proto in protos]

    def reference(kind: DataType | None) -> str:
        if kind is None:
            return "None"
        file = (kind.message or Value).DESCRIPTOR.file
        modules.append(module_name(file.name))
        return f"{_alias(modules[-1])}.{kind.name.removeprefix(f'{file.package}.')}"

    body = ["actor_classes = cogment.actor.ActorClassList("]
    for name, actor_class in declared.classes.items():
        body += [
            "    cogment.actor.ActorClass(",
            f"        name={name!r},",
            f"        config_type={reference(actor_class.config)},",
            f"        action_space={reference(actor_class.action)},",
            f"        observation_space={reference(actor_class.observation)},",
            "    ),",
        ]
    body += [
        ")",
        f"trial = SimpleNamespace(config_type={reference(declared.trial_config)})",
        f"environment = SimpleNamespace(config_type={reference(declared.environment_config)})",
    ]
    head = [
        '"""Written by `trialyard generate`. Edit cogment.yaml, not this file."""',
        "",
        "from types import SimpleNamespace",
        "",
        "import trialyard.cogment as cogment",
        *(f"import {module} as {_alias(module)}" for module in dict.fromkeys(modules)),
    ]
    return "\n".join([*head, "", *body, ""])


def _alias(module: str) -> str:
    """Return `data_pb` for `data_pb2`, as in Cogment's own settings."""
    return module.replace(".", "_").removesuffix("2")
