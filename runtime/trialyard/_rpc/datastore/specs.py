"""The spec of a logged trial, whose types come from a project since the protocol names none."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from trialyard._base.limits import Limits
from trialyard._core.spec import TrialSpec
from trialyard._links.cogment.params import spec_of
from trialyard._project.cogment_files import SpecTypes
from trialyard._store.setups import Provenance
from trialyard._wire.cogment_pb2 import TrialParams

UNTYPED = (
    "Observations, actions and configs are kept as bytes of no known type, because {}. "
    "Start the datastore with --project, naming the cogment.yaml that the trials use."
)
NO_PROJECT = "the datastore has no project"


@dataclass(frozen=True, eq=False)
class _Elsewhere(Provenance):
    """The provenance of code that ran in other processes, so that its commit is unknown."""

    @cached_property
    def commit(self) -> tuple[None, None]:
        return None, None


class LoggedSpecs:
    """Makes the specs of logged trials."""

    def __init__(self, types: SpecTypes | None, limits: Limits) -> None:
        self.provenance = _Elsewhere(proto_files=types.files if types else ())
        self._types = types
        self._limits = limits

    def of(self, params: TrialParams, user_id: str) -> tuple[TrialSpec, list[str]]:
        """Return a spec with the trial's warnings. Raises `UsageError`."""
        spec = replace(_with_any_endpoints(params, self._limits), logged_by=user_id)
        if self._types is None:
            return spec, [UNTYPED.format(NO_PROJECT)]
        if name := self._types.unknown_class(spec):
            return spec, [UNTYPED.format(f'the datastore\'s project has no actor class "{name}"')]
        return self._types.applied_to(spec), []


def _with_any_endpoints(params: TrialParams, limits: Limits) -> TrialSpec:
    """Convert parameters, keeping their endpoints as written, since nobody will call them."""
    bare = TrialParams.FromString(params.SerializeToString())
    parts: list[Any] = [bare.environment, bare.datalog, *bare.actors]
    for part in parts:
        part.endpoint = ""
    spec = spec_of(bare, limits)
    actors = zip(spec.actors, params.actors, strict=True)
    return replace(
        spec,
        environment=replace(spec.environment, endpoint=params.environment.endpoint),
        datalog=replace(spec.datalog, endpoint=params.datalog.endpoint),
        actors=tuple(replace(actor, endpoint=given.endpoint) for actor, given in actors),
    )
