"""Cogment's lifecycle service. As in Cogment, every refusal has the status UNKNOWN."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import grpc

from trialyard._base.discovery_queries import DISCOVER, ServiceKind, is_discovery
from trialyard._base.endpoints import LOCAL, normalise_endpoint
from trialyard._base.errors import PeerError, TrialyardError, UsageError
from trialyard._base.logs import warn_once
from trialyard._engine.ended_trials import Snapshot
from trialyard._engine.engine import Engine
from trialyard._engine.plan import Plan
from trialyard._links.cogment import messages
from trialyard._links.cogment.params import spec_of, through_hooks
from trialyard._links.discovery import resolve
from trialyard._links.grpc.rpc import CallContext, metadata_values, refuse, write_reply
from trialyard._links.grpc.server import Server
from trialyard._project.cogment_files import SpecTypes
from trialyard._rpc.watchers import watching
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._sessions.catalog import Catalog
from trialyard._store.setups import Provenance
from trialyard._wire import cogment_pb2 as wire

log = logging.getLogger("trialyard")

STOPPED_BY_CONTROLLER = "A controller stopped the trial."
_DEFAULT_SCENARIO = TrialOptions()


class Lifecycle:
    """The handlers of `cogmentAPI.TrialLifecycleSP`: start, stop, list and watch trials."""

    def __init__(
        self,
        engine: Engine,
        planner: Planner | None,
        defaults: wire.TrialParams | None = None,
        hooks: Sequence[str] = (),
        types: SpecTypes | None = None,
    ) -> None:
        """With a planner, the default parameters are its project's default scenario."""
        self._engine = engine
        self._planner = planner
        self._defaults = defaults or wire.TrialParams()
        self._hooks = hooks
        self._types = types
        self._provenance = Provenance(proto_files=types.files if types else ())

    def register(self, server: Server) -> None:
        server.add(
            "cogmentAPI.TrialLifecycleSP",
            StartTrial=self._start,
            TerminateTrial=self._terminate,
            GetTrialInfo=self._info,
            WatchTrials=self._watch,
        )

    async def default_plan(self, trial_id: str, config: bytes | None, user_id: str) -> Plan:
        if self._planner:
            plan = self._planner.plan(_DEFAULT_SCENARIO)
            return (
                plan
                if config is None
                else replace(plan, spec=replace(plan.spec, trial_config=config))
            )
        params = wire.TrialParams()
        params.CopyFrom(self._defaults)
        if config is not None:
            params.trial_config.content = config
        credentials = self._engine.services.credentials
        try:
            async with self._engine.preparing():
                params = await through_hooks(
                    params, self._hooks, trial_id, user_id, self._engine.settings, credentials
                )
        except PeerError as error:
            log.error("Trial %s was refused: %s", trial_id, error, extra={"trial": trial_id})
            raise
        return await self._plan(params)

    async def _plan(self, params: wire.TrialParams) -> Plan:
        await self._discover(params)
        spec = spec_of(params, self._engine.settings.limits)
        if self._planner:
            return self._planner.plan_for(spec)
        for each in spec.participants:
            if each.endpoint == LOCAL:
                raise UsageError(
                    f'"{each.name}" has no endpoint, and there is no directory to ask. '
                    "Give it one, pass --directory_endpoint, or use `trialyard orchestrator` to "
                    "run it in this process."
                )
        if self._types and (name := self._types.unknown_class(spec)):
            warn_once(f'--project has no actor class "{name}", so its trials are kept as bytes.')
        elif self._types:
            spec = self._types.applied_to(spec)
        return Plan(spec, Catalog({}), self._provenance)

    async def _discover(self, params: wire.TrialParams) -> None:
        """Put the directory's first answer in place of each endpoint that asks it."""
        settings, environment = self._engine.settings, params.environment
        # With a project, no endpoint means its code.
        unnamed = DISCOVER if settings.directory and not self._planner else LOCAL
        found: dict[tuple[str, ServiceKind, str, str], str] = {}

        async def address(
            written: str, kind: ServiceKind, name: str = "", actor_class: str = ""
        ) -> str:
            if not is_discovery(written):
                return written
            key = normalise_endpoint(written), kind, name, actor_class
            if key not in found:
                async with self._engine.preparing():
                    found[key] = await resolve(key[0], kind, settings, name, actor_class)
            return found[key]

        if params.datalog.endpoint:
            params.datalog.endpoint = await address(params.datalog.endpoint, ServiceKind.DATALOG)
        environment.endpoint = await address(
            environment.endpoint.strip() or unnamed,
            ServiceKind.ENVIRONMENT,
            environment.implementation,
        )
        for actor in params.actors:
            written = actor.endpoint.strip() or unnamed
            actor.endpoint = await address(
                written, ServiceKind.ACTOR, actor.implementation, actor.actor_class
            )

    async def _start(
        self, request: wire.TrialStartRequest, context: CallContext
    ) -> wire.TrialStartReply:
        if self._engine.trials.is_taken(request.trial_id_requested):
            return wire.TrialStartReply()
        try:
            with self._engine.trials.reserving(request.trial_id_requested) as trial_id:
                if request.HasField("params"):
                    plan = await self._plan(request.params)
                else:
                    config = messages.content_of(request, "config")
                    plan = await self.default_plan(trial_id, config, request.user_id)
            trial = self._engine.start(plan, None, trial_id, request.user_id)
        except TrialyardError as error:
            await refuse(context, grpc.StatusCode.UNKNOWN, error)
        if request.trial_id_requested:
            await self._engine.logged(trial)
        return wire.TrialStartReply(trial_id=trial_id)

    async def _terminate(
        self, request: wire.TerminateTrialRequest, context: CallContext
    ) -> wire.TerminateTrialReply:
        trial_ids = metadata_values(context, "trial-id")
        if not trial_ids:
            await refuse(context, grpc.StatusCode.UNKNOWN, "Name at least one trial to terminate.")
        for trial_id in trial_ids:
            if trial := self._engine.live.get(trial_id):
                trial.stop(STOPPED_BY_CONTROLLER, hard=request.hard_termination)
        return wire.TerminateTrialReply()

    async def _info(
        self, request: wire.TrialInfoRequest, context: CallContext
    ) -> wire.TrialInfoReply:
        trial_ids = metadata_values(context, "trial-id")
        reply = wire.TrialInfoReply()
        for snapshot in (
            filter(None, map(self._engine.trials.snapshot, trial_ids))
            if trial_ids
            else self._engine.trials.listed()
        ):
            info = _trial_info(snapshot)
            if request.get_actor_list:
                for actor in snapshot.spec.actors:
                    info.actors_in_trial.add(name=actor.name, actor_class=actor.actor_class)
            trial = self._engine.live.get(info.trial_id)
            if request.get_latest_observation and trial and (tick := trial.open_tick).observations:
                latest = messages.observation_set(tick.number, tick.observations.payloads)
                info.latest_observation.CopyFrom(latest)
            reply.trial.append(info)
        return reply

    async def _watch(self, request: wire.TrialListRequest, context: CallContext) -> None:
        states = set(request.filter or wire.TrialState.values())
        with watching(
            self._engine, self._engine.trials.listed(), lambda s: s.state.value in states
        ) as changes:
            try:
                async for snapshot in changes:
                    if request.full_info:
                        entry = wire.TrialListEntry(info=_trial_info(snapshot))
                    else:
                        entry = wire.TrialListEntry(
                            trial_id=snapshot.result.id, state=snapshot.state.name
                        )
                    await write_reply(context, entry)
            except TrialyardError as error:
                await refuse(context, grpc.StatusCode.UNKNOWN, error)


def _trial_info(snapshot: Snapshot) -> wire.TrialInfo:
    return wire.TrialInfo(
        trial_id=snapshot.result.id,
        state=snapshot.state.name,
        env_name=snapshot.spec.environment.name,
        tick_id=snapshot.tick,
        trial_duration=int(snapshot.seconds * 1e9),
        properties=snapshot.spec.properties,
    )
