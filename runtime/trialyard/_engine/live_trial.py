"""`LiveTrial`, the driver of one trial's rules on the event loop."""

import asyncio
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from time import monotonic, time
from typing import Any, Protocol

from trialyard._base.endpoints import CLIENT, LOCAL
from trialyard._base.errors import StoreError
from trialyard._base.faults import Fault, FaultCode
from trialyard._base.limits import Limits
from trialyard._base.rates import Rate
from trialyard._base.secrets.logins import without_logins
from trialyard._base.secrets.redaction import new_seat_token
from trialyard._base.settings import Settings
from trialyard._core.cast import ENVIRONMENT, Cast
from trialyard._core.coaching import rules_for
from trialyard._core.effects import (
    Alarm,
    Announce,
    Contact,
    DeliverActions,
    Enter,
    Forward,
    Observe,
    Overrule,
    Release,
)
from trialyard._core.faults import orchestrator_stalled
from trialyard._core.outcomes import Ending, Outcome, TrialState
from trialyard._core.pace import TickInterval
from trialyard._core.replay import Replay
from trialyard._core.seeds import actor_seed
from trialyard._core.spec import ActorSpec, CoachSpec, ParticipantSpec, seat_of
from trialyard._core.ticks import (
    NO_TICK,
    NOW,
    WHOLE_WORLD,
    Dismissal,
    ObservationSet,
    Picture,
    SentSignal,
    Tick,
)
from trialyard._core.warnings import TrialWarning, WarningCode
from trialyard._engine.deadlines import Deadline, Deadlines
from trialyard._engine.diagnostics import Diagnostics
from trialyard._engine.pictures import PictureCache
from trialyard._engine.plan import Plan, adapter_of
from trialyard._engine.reaction_log import ReactionLog
from trialyard._engine.sources.polling import Sources
from trialyard._engine.stalls import StallDetector
from trialyard._links.services import ServicePool
from trialyard._sessions.host import Host, Nobody
from trialyard._sessions.ports import Downlink, SessionInit
from trialyard._sessions.weights import WeightSource
from trialyard._store.history import History
from trialyard._store.reader import stored_history
from trialyard._store.recorder import Recorder, Recording
from trialyard._store.results import TrialResult, complete_result
from trialyard._store.ticks.kept_ticks import KeptTicks
from trialyard._store.writer import TrialHeader

TickSink = Callable[[Tick, TrialState], None]
"""A callback for each complete tick, with the trial's state then, which is ENDED for the last."""

_NOBODY = Nobody()


class EngineParts(Protocol):
    """The parts of an engine that all its trials share."""

    settings: Settings
    host: Host
    services: ServicePool
    deadlines: Deadlines
    stalls: StallDetector
    weights: WeightSource
    recorder: Recorder | None
    background_tasks: set[asyncio.Task[None]]

    def state_changed(self, trial: "LiveTrial") -> None: ...


class LiveTrial:
    """A trial under way. It gives `Rules` events with the time, and carries out their effects.

    It is the `Uplink` of all its participants.
    """

    def __init__(self, engine: EngineParts, plan: Plan, trial_id: str, seed: int) -> None:
        # Keep to 29 attributes: with more, CPython looks each one up by name, on every tick.
        self.id = trial_id
        self.seed = seed
        self.spec = plan.spec
        self.external_seats = plan.external_seats
        replay = Replay(plan.spec, plan.script) if plan.script else None
        self.rules = rules_for(plan.spec, engine.settings.limits, replay)
        self.state = TrialState.INITIALIZING
        self.ended: asyncio.Future[TrialResult] = asyncio.get_running_loop().create_future()
        self.sinks: list[TickSink] = []
        self.reward = self.rules.reward  # it has no effects, and needs no time
        self.pictures: PictureCache | None = None
        """None until a picture has been asked for or recorded."""
        self.diagnostics = Diagnostics(self.rules, plan.model_seats - plan.external_seats)
        if replay:
            self.sinks.append(self.diagnostics.note_replayed)
        self.world: bytes | None = None
        """What the environment last gave to `set_state`."""
        self.weights = engine.weights
        self._engine = engine
        self._plan = plan
        self._own_spaces = adapter.spaces if (adapter := adapter_of(plan)) else {}
        self._effects = self.rules.effects
        self._applying = False
        self._downlinks: list[Downlink] = [_NOBODY] * len(self.rules.meters)
        self._backlogs: dict[int, int] = {}
        self._linked: set[int] = set()
        self._blockers = engine.host.blockers
        self._alarm: Deadline | None = None
        self._began = self._finished = monotonic()
        self.epoch = time() - self._began
        self._history: Callable[[], History] | None = None
        self._recording: Recording | None = None
        self._lost_record: StoreError | None = None
        if engine.recorder:
            header = TrialHeader(plan.spec, plan.provenance, plan.origin, time())
            self._recording = engine.recorder.begin(self, header)
            self.sinks.append(self._recording.add)
            store = engine.recorder.path
            self._history = lambda: stored_history(store, header.key, header.spec)
        if plan.keep_ticks:
            kept = KeptTicks(plan.spec)
            self.sinks.append(kept.add)
            self._history = kept.history

    @cached_property
    def reaction_log(self) -> ReactionLog:
        """The reaction log, made on first use so that a trial that nobody steers pays nothing."""
        reaction_log = ReactionLog(self.rules, self.limits)
        self.sinks.append(reaction_log.add)
        return reaction_log

    @cached_property
    def seat_tokens(self) -> dict[str, str]:
        """The token of each seat that is left to a client, by name."""
        return {each.name: new_seat_token() for each in self.spec.actors if each.endpoint == CLIENT}

    @cached_property
    def signal_rate(self) -> Rate:
        return Rate(self.limits.signals_per_second.value)

    @cached_property
    def sources(self) -> Sources:
        return Sources(self, self._engine.background_tasks)

    @property
    def limits(self) -> Limits:
        return self._engine.settings.limits

    # The state of the rules

    @property
    def replay(self) -> Replay | None:
        """The record that a fork or a verification plays."""
        return self.rules.replay

    @property
    def open_tick(self) -> Tick:
        return self.rules.tick

    @property
    def next_to_open(self) -> int:
        """The number of the next live tick to open."""
        return self.rules.next_to_open

    @property
    def cast(self) -> Cast:
        return self.rules.cast

    @property
    def awaited(self) -> frozenset[int | str]:
        """The participants, by index, and the holds, by name, that the trial waits for."""
        return self.rules.awaited

    @property
    def tick_interval(self) -> TickInterval:
        return self.rules.tick_interval

    @property
    def ticks_ahead(self) -> int:
        """How many ticks have been asked for and have yet to open."""
        return len(self.rules.pace.asked)

    @property
    def waiting_signals(self) -> int:
        return self.rules.pace.waiting_signals

    @property
    def is_ending(self) -> bool:
        """Whether the trial has ended, or is bound to."""
        return self.rules.is_ending

    @property
    def ending(self) -> Ending | None:
        """How the trial ends, as soon as that is decided."""
        return self.rules.ending

    @property
    def is_over(self) -> bool:
        """Whether play is over. `state` becomes ENDED only once the record is on disk too."""
        return self.rules.state is TrialState.ENDED

    @property
    def failure_code(self) -> FaultCode | None:
        return self.rules.failure_code

    @property
    def seconds(self) -> float:
        return (self._finished if self.state is TrialState.ENDED else monotonic()) - self._began

    def wall_time(self, reading: float) -> float:
        """Convert a time that the rules noted to seconds since the Unix epoch."""
        return self.epoch + (reading or monotonic())

    def result(self) -> TrialResult:
        return self._result(self.state)

    def _result(self, state: TrialState) -> TrialResult:
        rules = self.rules
        ending = rules.ending if state is TrialState.ENDED else None
        if ending and self._lost_record:  # as the store will have it
            ending = Ending(Outcome.INTERRUPTED, str(self._lost_record))
        warnings = tuple(rules.warnings)
        result = TrialResult(
            id=self.id,
            scenario=self.spec.scenario and without_logins(self.spec.scenario),
            seed=self.seed,
            state=state.name.lower(),
            outcome=ending.outcome if ending else None,
            reason=ending.reason if ending else "",
            ticks=rules.steps,
            returns=dict(zip(rules.cast.names, rules.ledger.returns, strict=False)),
            error=rules.failure,
            warnings=[each.text for each in warnings] if warnings else [],
            _totals=self.diagnostics.totals(),
            run=self._plan.origin.run,
            **self._plan.origin.key.fields_of(self.seed),
        )
        if self.spec.teams:
            result.team_returns.update(self.spec.team_returns(result.returns))
        complete_result(result, self._history, warnings)
        return result

    def participant(self, who: int) -> ParticipantSpec:
        return self.rules.participants[who]

    def init(self, who: int) -> SessionInit:
        """Return what a participant is told before it starts."""
        seat = self.participant(who)
        init = SessionInit(
            trial_id=self.id,
            name=seat.name,
            implementation=seat.implementation,
            environment_name=self.spec.environment.name,
            cast=self.rules.cast,
            seed=self.seed,
            config=seat.config,
            args=seat.args,
            reuse=seat.reuse,
            record_state=seat.record_state,
            types=(seat.config_type if seat.config else "",),
            record_pictures=self.spec.record_pictures,
            wants_state=self._plan.wants_state,
            own_seats=self._plan.own_seats,
            orchestrator=self.weights.id,
        )
        if isinstance(seat, ActorSpec):
            init.actor_class = seat.actor_class
            init.observation_shape, init.action_shape = seat.observation_shape, seat.action_shape
            init.own_spaces = self._own_spaces.get(seat_of(seat))
            init.default_action = seat.default_action
            init.seed = actor_seed(self.seed, seat.name, self._plan.origin.key.sample)
            init.types += (seat.observation_type, seat.action_type)
        if isinstance(seat, CoachSpec):
            init.coached = seat.seat
        return init

    def attach(self, who: int, downlink: Downlink, caveat: TrialWarning | None = None) -> None:
        """Connect a remote participant. `caveat` warns of what its link cannot carry."""
        self._downlinks[who] = downlink
        self._linked.add(who)
        if caveat:  # one for the trial, about the environment if it applies: replay needs that
            self.rules.warnings.add(caveat, caveat.code, replace=who == ENVIRONMENT)

    def warn(self, warning: TrialWarning, subject: Hashable = None) -> None:
        """Add a warning, unless the trial has one on this subject."""
        self.rules.warnings.add(warning, subject)

    def place(self, who: int, endpoint: str) -> None:
        """Note which replica plays this participant."""
        self.diagnostics.endpoints[self.participant(who).name] = endpoint

    def is_awaiting(self, who: int) -> bool:
        """Whether the trial still wants this participant, rather than having given up on it."""
        return self._downlinks[who] is not _NOBODY

    def free_seats(self) -> list[int]:
        """Return the client seats that have yet to be joined."""
        return self.rules.free_seats()

    def vacated_seats(self) -> list[int]:
        """Return the seats that can be rejoined: their last holder's link has closed too."""
        return [who for who in self.rules.vacated_seats() if who not in self._linked]

    async def picture(self, seat: str | None = None) -> Picture | None:
        """Fetch a picture of the world, or of one seat. After the end, the last one drawn."""

        def ask(key: str) -> bool:
            return bool(self.rules.tick.observations) and self._downlinks[ENVIRONMENT].draw(key)

        return await self._picture_cache().shown_to(seat, self.rules.tick.number, ask)

    def _within_cap(self, picture: Picture | None, tick: int) -> Picture | None:
        """Return a picture to record, unless the trial has had its share."""
        if not (picture and self._plan.caps_pictures) or self._picture_cache().admits(picture):
            return picture
        limit = self.limits.watched_picture_bytes
        text = f"Pictures from tick {tick} on were not recorded: they may take {limit} in all."
        self.warn(TrialWarning(WarningCode.PICTURE_FAILED, text, tick=tick), "picture cap")
        return None

    def _picture_cache(self) -> PictureCache:
        if self.pictures is None:
            self.pictures = PictureCache(self.spec, self.limits)
        return self.pictures

    # Events

    def begin(self) -> None:
        self.rules.begin(monotonic())
        self._apply()

    def stop(self, reason: str, *, hard: bool = False) -> None:
        self.rules.stop(reason, monotonic(), hard=hard)
        self._apply()

    def set_pace(self, interval: TickInterval) -> None:
        self.rules.set_pace(interval, monotonic())
        self._apply()

    def ask_for_tick(self, signals: Iterable[SentSignal] = ()) -> None:
        self.rules.ask_for_tick(signals, monotonic())
        self._apply()

    def signal(self, signals: Iterable[SentSignal]) -> None:
        self.rules.signal(signals, monotonic())
        self._apply()

    def queue_signals(self, signals: Iterable[SentSignal]) -> None:
        """Add signals to the next tick, without making it open any sooner."""
        self.rules.pace.queue(signals)

    def rejoin(self, who: int) -> None:
        self.rules.rejoin(who)

    def reached(self, who: int) -> None:
        self.rules.reached(who, monotonic())
        self._apply()

    def unreached(self, who: int) -> None:
        self.rules.unreached(who, monotonic())
        self._apply()

    def ready(self, who: int) -> None:
        self.rules.ready(who, monotonic())
        self._apply()

    def observe(self, who: int, observations: ObservationSet) -> None:
        if self._blockers:
            self._engine.stalls.check()
        if self.spec.sources and who == ENVIRONMENT and not observations.final:
            self.sources.before_tick()
        self.rules.observe(who, observations, monotonic())
        self._apply()

    def dismiss(self, who: int, dismissal: Dismissal) -> None:
        self.rules.dismiss(who, dismissal, monotonic())
        self._apply()

    def set_state(self, who: int, state: bytes) -> None:
        self.rules.set_state(who, state)
        if who == ENVIRONMENT:
            self.world = state

    def drawn(self, who: int, seat: str, tick: int, picture: Picture | None, problem: str) -> None:
        current = self.rules.tick
        if who != ENVIRONMENT or self.is_over:
            return
        if problem:
            text = f"The picture of tick {tick} could not be drawn: {problem}"
            warning = TrialWarning(WarningCode.PICTURE_FAILED, text, tick=tick)
            self.warn(warning, warning.code)
        if self.spec.record_pictures and seat == WHOLE_WORLD and tick == current.number:
            current.picture = current.picture or self._within_cap(picture, tick)
        self._picture_cache().add(seat, current.number if tick == NOW else tick, picture)

    def act(self, who: int, tick: int, action: bytes, info: bytes | None) -> None:
        if self._blockers:  # the sender may have overrun its timeout by blocking the loop
            self._engine.stalls.check()
        if tick != NO_TICK or info is None:
            self.rules.act(who, tick, action, info, monotonic())
        if info is not None:
            self.diagnostics.note(who, info)
        if self._effects:
            self._apply()

    def hold_draft(self, who: int, draft: Callable[[], bytes]) -> None:
        self.diagnostics.hold_draft(who, draft)

    def accept(self, who: int, tick: int, info: bytes | None) -> None:
        if self._blockers:
            self._engine.stalls.check()
        self.rules.accept(who, tick, info, monotonic())
        if info is not None:
            self.diagnostics.note(who, info)
        self._apply()

    def message(self, who: int, target: str, tick: int, payload: bytes) -> None:
        self.rules.message(who, target, tick, payload)
        self._apply()

    def played(self, who: int, name: str, version: int, tick: int) -> None:
        if self._recording:
            self._recording.played.append((who, name, version, tick))

    def congested(self, who: int | str, congested: bool) -> None:
        if isinstance(who, int):  # a participant and its link each report a backlog of their own
            self._backlogs[who] = max(self._backlogs.get(who, 0) + (1 if congested else -1), 0)
            congested = self._backlogs[who] > 0
        self.rules.hold(who, congested, monotonic())
        self._apply()

    def done(self, who: int) -> None:
        self.rules.done(who, monotonic())
        self._apply()

    def left(self, who: int, fault: Fault | None) -> None:
        remote = who in self._linked
        self._downlinks[who] = _NOBODY
        self._linked.discard(who)
        self._backlogs.pop(who, None)
        cut_off = remote and fault and fault.kind == "connection"
        if cut_off and (seconds := self._engine.stalls.recent_stall()):
            fault = orchestrator_stalled(self.participant(who).name, seconds)
        self.rules.left(who, fault, monotonic())
        self._apply()

    def postpone(self, seconds: float) -> None:
        self.rules.postpone(seconds, monotonic())

    def charge(self, who: int, seconds: float) -> None:
        self.rules.charge(who, seconds, monotonic())
        self._apply()

    def lose_record(self, error: StoreError) -> None:
        """Stop the trial, because the store could not record it."""
        assert self._recording is not None
        self.sinks.remove(self._recording.add)
        self._recording, self._lost_record = None, error
        if self.is_over:
            self._report_end()
        else:
            self.stop(str(error), hard=True)

    def _expire(self) -> None:
        self.rules.expire(monotonic())
        self._apply()

    # Effects

    def _apply(self) -> None:
        """Carry out the pending effects in order. Those of every tick are handled inline."""
        if self._applying:  # a local participant answered at once; the outer call keeps the order
            return
        self._applying = True
        effects, downlinks = self._effects, self._downlinks
        try:
            while effects:
                effect: Any = effects.popleft()
                kind = type(effect)
                if kind is Observe:
                    for who, payload, role, rewards, extras in effect.deliveries:
                        downlinks[who].observe(effect.tick, payload, role, rewards, extras)
                elif kind is DeliverActions:
                    tick = effect.tick
                    downlinks[ENVIRONMENT].step(
                        tick.number, tick.actions, tick.statuses, effect.last
                    )
                elif kind is Tick and effect is not self.rules.tick:
                    for sink in self.sinks:
                        sink(effect, self.state)
                elif kind is not Tick or self.sinks:
                    self._apply_rare(effect)
        finally:
            self._applying = False

    def _apply_rare(
        self, effect: Tick | Forward | Announce | Overrule | Contact | Release | Enter | Alarm
    ) -> None:
        if isinstance(effect, Tick):  # the last
            self.diagnostics.close()
            for sink in self.sinks:
                sink(effect, TrialState.ENDED)
        elif isinstance(effect, Forward):
            for who in effect.receivers:
                self._downlinks[who].message(effect.message)
        elif isinstance(effect, Announce):
            _ = self.reaction_log  # the reaction log starts with the first signal
            for who in effect.receivers:
                self._downlinks[who].signal(effect.signal)
        elif isinstance(effect, Contact):
            self._contact(effect.who)
        elif isinstance(effect, Release):
            downlink, self._downlinks[effect.who] = self._downlinks[effect.who], _NOBODY
            downlink.end(effect.ending, effect.rewards)
        elif isinstance(effect, Alarm):
            self._set_alarm(effect.when)
        elif isinstance(effect, Overrule):
            self._downlinks[effect.who].overrule(effect.tick, effect.action)
        else:
            self._enter(effect.state)

    def _contact(self, who: int) -> None:
        endpoint = self.participant(who).endpoint
        if endpoint == LOCAL:
            catalog = self._plan.catalog
            self._downlinks[who] = self._engine.host.open(catalog, self.init(who), self, who)
        elif endpoint != CLIENT:
            patient = self.spec.wait_for_services and self.participant(who).connection_timeout
            self._engine.services.open(endpoint, self.init(who), self, who, bool(patient))

    def _set_alarm(self, when: float | None) -> None:
        if self._alarm:
            self._engine.deadlines.cancel(self._alarm)
        self._alarm = None if when is None else self._engine.deadlines.add(when, self._expire)

    def _enter(self, state: TrialState) -> None:
        if state is not TrialState.ENDED:
            self.state = state
            self._engine.state_changed(self)
            return
        self._finished = monotonic()
        self.diagnostics.close()
        self._set_alarm(None)
        if self.spec.sources:
            self.sources.close()
        if self.pictures is not None:
            self.pictures.close()
        if self._recording:  # nobody hears of the end before it is on disk
            self._recording.finish(self._result(state), self._report_end)
        else:
            self._report_end()

    def _report_end(self) -> None:
        """Announce the end, now that the record is on disk or lost."""
        self.state = TrialState.ENDED
        self._recording = None
        self.sinks.clear()
        if self._lost_record:
            self.ended.set_exception(self._lost_record)
            self.ended.exception()  # a server has nobody who awaits it
        else:
            self.ended.set_result(self.result())
        self._engine.state_changed(self)
