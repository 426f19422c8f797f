"""A loaded project: the one object through which the rest of trialyard sees `cogment.yaml`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor

from trialyard._core.endpoints import LOCAL
from trialyard._core.errors import Problem, ProjectError, suggest
from trialyard._core.spec import TrialSpec
from trialyard._project.datatypes import Types
from trialyard._project.implementations import Kind, read_listing
from trialyard._project.imports import extend_path, import_protos, report_module_clashes
from trialyard._project.overrides import Overrides, apply_overrides
from trialyard._project.protos import compile_protos
from trialyard._project.scenarios import DEFAULT, Scenario, read_scenarios
from trialyard._project.spec_file import SpecFile, locate
from trialyard._project.trial_params import SpecReader
from trialyard._project.yaml_reader import read_file
from trialyard._reading.report import Report, shown
from trialyard._reading.scalars import quoted
from trialyard._sessions.catalog import Catalog, ClassSpaces, Implementation
from trialyard._sessions.spaces import UNTYPED_CONFIG

_Key = tuple[Kind, str]
_NO_OVERRIDES = Overrides()


class Project:
    root: Path
    spec_file: Path
    scenarios: Mapping[str, Scenario]
    proto_files: tuple[FileDescriptor, ...]

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> "Project":
        """Load a folder or a file; by default the nearest project upwards.

        Raises `ProjectError` with every mistake. Implementations are imported when first needed.
        """
        return cls(locate(path))

    def __init__(self, spec_file: Path) -> None:
        self.spec_file, self.root = spec_file, spec_file.parent
        report = Report()
        document = read_file(spec_file, report)
        if not document.given:
            report.add(document.where, 'this file is empty. "trialyard init DIR" writes a starter.')
        file = SpecFile(document, report)
        protos = compile_protos(self.root, file.listed_protos(), report)
        clashes = Report()
        report_module_clashes(self.root, clashes)
        clashes.raise_any()
        extend_path(self.root, protos or ())
        descriptors = None if protos is None else import_protos(self.root, protos, report)
        self.proto_files = descriptors or ()

        types = Types(descriptors, report)
        self._declared = file.declared_types(types)
        self._listing = read_listing(file.top["implementations"], self._declared, types, report)
        self.scenarios, self._params = read_scenarios(file.top, report)
        reader = SpecReader(self._declared, self._listing, report)
        self._specs = {key: reader.trial(key, params) for key, params in self._params.items()}

        self._imported: dict[_Key, Implementation] = {}
        self._catalogs: dict[frozenset[_Key], Catalog] = {}
        # Without its protos every import would fail, and only repeat that mistake.
        if report and descriptors is not None:
            self._import(self._keys(), report)
        report.raise_any()

    def resolve(
        self, scenario: str | None = None, overrides: Overrides = _NO_OVERRIDES
    ) -> TrialSpec:
        """The parameters of a trial. Raises `ProjectError`."""
        key = DEFAULT if scenario is None else scenario
        if key not in self._specs:
            raise ProjectError([self._no_such_scenario(scenario)])
        if not overrides:
            return self._specs[key]
        report = Report()
        params = apply_overrides(self._params[key], overrides, report)
        supplied: set[_Key] = {
            ("actor", seat.implementation) for seat in overrides.actors.values() if seat.supplied
        }
        if overrides.environment and overrides.environment.supplied:
            supplied.add(("environment", overrides.environment.implementation))
        spec = SpecReader(self._declared, self._listing, report, supplied).trial(key, params)
        report.raise_any()
        return spec

    def _no_such_scenario(self, scenario: str | None) -> Problem:
        hint = suggest(scenario or "", self.scenarios)
        if not self.scenarios:
            message = 'there is no scenario to run. Add "trial_params".'
        elif scenario is None:
            message = f'there are no "trial_params", so a scenario must be named. {hint}'
        else:
            message = f"unknown scenario {quoted(scenario)}. {hint}"
        return Problem(shown(self.spec_file), message)

    def catalog(self, names: Iterable[str] | None = None) -> Catalog:
        """Import these implementations, or all of them. Raises `ProjectError`."""
        report = Report()
        known = [name for _, name in self._keys()]
        wanted = known if names is None else list(names)
        for name in wanted:
            if name not in known:
                report.unknown(shown(self.spec_file), "implementation", name, known)
        return self._catalog([key for key in self._keys() if key[1] in wanted], report)

    def catalog_for(self, spec: TrialSpec) -> Catalog:
        """Import what the trial runs in this process, as far as the project lists it."""
        local: frozenset[_Key] = frozenset(
            ("environment" if seat is spec.environment else "actor", seat.implementation)
            for seat in spec.participants
            if seat.endpoint == LOCAL
        )
        if local not in self._catalogs:
            keys = [key for key in self._keys() if key in local]
            self._catalogs[local] = self._catalog(keys, Report())
        return self._catalogs[local]

    def _keys(self) -> list[_Key]:
        return [(kind, name) for kind, listed in self._listing.items() for name in listed]

    def _import(self, keys: list[_Key], report: Report) -> None:
        for kind, name in keys:
            if (kind, name) not in self._imported and (
                implementation := self._listing[kind][name].load(self.root, report)
            ):
                self._imported[kind, name] = implementation

    def _catalog(self, keys: list[_Key], report: Report) -> Catalog:
        self._import(keys, report)
        report.raise_any()
        classes = {
            name: ClassSpaces(
                declared.observation.space,
                declared.action.space,
                declared.config.config_space if declared.config else UNTYPED_CONFIG,
            )
            for name, declared in self._declared.classes.items()
        }
        return Catalog(
            classes,
            environments={key[1]: self._imported[key] for key in keys if key[0] == "environment"},
            actors={key[1]: self._imported[key] for key in keys if key[0] == "actor"},
        )


def prepare_imports(spec_file: Path) -> None:
    """Make a project's modules importable. Only mistakes that prevent it raise `ProjectError`."""
    spec_file, ignored, report = locate(spec_file), Report(), Report()
    extend_path(spec_file.parent)
    listed = SpecFile(read_file(spec_file, ignored), ignored).listed_protos()
    extend_path(spec_file.parent, compile_protos(spec_file.parent, listed, report) or ())
    report.raise_any()
