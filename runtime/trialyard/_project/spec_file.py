"""The parser of the part of `cogment.yaml` that Cogment defines: protos, types and classes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from trialyard._base.errors import Problem, ProjectError
from trialyard._base.locations import SPEC_FILE, find_spec_file
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList, shown
from trialyard._project.datatypes import BROKEN, DataType, ProjectTypes

_OUR_KEYS = ("implementations", "scenarios")
_TOP_KEYS = ("import", "trial", "environment", "actor_classes", "trial_params", "commands")
_CLASS_KEYS = ("name", "observation", "action", "config_type")
_DELTA_KEYS = ("delta", "delta_apply_fn")


def locate(path: str | os.PathLike[str] | None) -> Path:
    """Return the spec file at a path, in a folder, or with None in or above the current folder."""
    advice = 'Name a project with --project, or start one with "trialyard init DIR".'
    if path is None:
        if found := find_spec_file(Path.cwd()):
            return found
        raise ProjectError([Problem("", f"There is no {SPEC_FILE} in or above here. {advice}")])
    given = Path(path).expanduser().absolute()
    file = given / SPEC_FILE if os.path.isdir(given) else given
    if not os.path.isfile(file):
        problem = f"has no {SPEC_FILE}" if os.path.isdir(given) else "does not exist"
        raise ProjectError([Problem(shown(given), f"this {problem}. {advice}")])
    return file.parent.resolve() / file.name


@dataclass(frozen=True, slots=True)
class DeclaredClass:
    """The types of an actor class."""

    observation: DataType
    action: DataType
    config: DataType | None


@dataclass(frozen=True, slots=True)
class DeclaredTypes:
    """The actor classes and config types that a project declares."""

    classes: Mapping[str, DeclaredClass]
    environment_config: DataType | None
    trial_config: DataType | None


class SpecFile:
    """A parsed `cogment.yaml`. Unknown keys pass, as in Cogment, unless it has keys of ours."""

    def __init__(self, document: Node, report: ProblemList) -> None:
        self._report = report
        entries = report.entries(document, SPEC_FILE)
        self._lenient = not any(key in entries for key in _OUR_KEYS)
        # Keys that start with "x-" are a place for YAML anchors.
        entries = {key: entry for key, entry in entries.items() if not key.startswith("x-")}
        self.top = self._section(Node(entries, document.where), SPEC_FILE, *_TOP_KEYS, *_OUR_KEYS)

    def _section(self, node: Node, label: str, *keys: str) -> Node:
        return self._report.section(node, label, keys, lenient=self._lenient)

    def listed_protos(self) -> dict[str, Node]:
        imports = self._section(self.top["import"], "import", "proto", "python")
        if imports["python"].value:
            message = '"import.python" is not supported. Import modules in the code that uses them.'
            self._report.add(imports["python"].where, message)
        return self._report.names(imports["proto"], "import.proto")

    def declared_types(self, types: ProjectTypes) -> DeclaredTypes:
        classes: dict[str, DeclaredClass] = {}
        for item in self._report.items(self.top["actor_classes"], "actor_classes"):
            entry = self._section(item, "actor_classes[]", *_CLASS_KEYS)
            written = self._report.require(entry, "name", "this actor class")
            name = self._report.read(written, "name", scalars.name, "")
            if name in classes:
                self._report.add(written.where, f'two actor classes are named "{name}".')
            declared = DeclaredClass(
                observation=self._space(entry, "observation", types),
                action=self._space(entry, "action", types),
                config=types.named(entry, "config_type"),
            )
            if name:
                classes.setdefault(name, declared)
        environment, trial = (
            types.named(self._section(self.top[key], key, "config_type"), "config_type")
            for key in ("environment", "trial")
        )
        return DeclaredTypes(classes, environment, trial)

    def _space(self, actor_class: Node, key: str, types: ProjectTypes) -> DataType:
        written = actor_class[key]
        if _is_array_space(written):
            return types.array(written, key)
        if isinstance(written["space"].value, dict):
            self._report.section(written, key, ["space"])
            return types.array(written["space"], f"{key}.space")
        if not written["space"].given:
            advice = f"Write {key}: {{space: PACKAGE.MESSAGE}}, or {{space: {{shape: [...]}}}}."
            self._report.add(written.where, f'this actor class has no "{key}.space". {advice}')
            return BROKEN
        entry = self._section(written, key, "space", *_DELTA_KEYS)
        for refused in _DELTA_KEYS:
            if entry[refused].value:
                message = f'"{refused}" is not supported. Send whole observations.'
                self._report.add(entry[refused].where, message)
        return types.named(entry, "space") or BROKEN


def _is_array_space(written: Node) -> bool:
    """Whether an array space stands directly under `observation` or `action`."""
    if not isinstance(written.value, dict) or "space" in written.value:
        return False
    has_parts = any(isinstance(each.value, dict) for each in written.value.values())
    return has_parts or not written.value.keys().isdisjoint(("shape", "dtype", "discrete"))
