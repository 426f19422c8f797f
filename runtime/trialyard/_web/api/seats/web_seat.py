"""Web seats: the seats that people and agents play from outside, each opened by a secret link."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any

from trialyard._core.outcomes import Outcome
from trialyard._core.rewards import COACH_PART
from trialyard._core.spec import CoachSpec
from trialyard._core.ticks import AWAITED, IDLE, Picture, Tick
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan, adapter_of
from trialyard._engine.steering import arrival_of
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import RecvEvent, RecvReward
from trialyard._sessions.seat_driver import SeatDriver
from trialyard._spaces.json_actions import BadAction, action_from_json
from trialyard._spaces.space import named_space
from trialyard._spaces.values import decode_value
from trialyard._web.api.seats.briefing import briefing_of
from trialyard._web.api.seats.keys import Keys
from trialyard._web.api.seats.log import SeatLog
from trialyard._web.refusals import Refusal, invalid

if TYPE_CHECKING:
    from trialyard._web.mcp.seats import SeatTools

# The trial's own reasons for these may name another seat, or quote an exception or a path.
_REASONS = {
    Outcome.FAILED: "The trial failed. Its owner can see why.",
    Outcome.STOPPED: "The trial was stopped.",
    Outcome.INTERRUPTED: "The trial was interrupted.",
}


class WebSeat:
    """One seat and the log of what it was shown. It reveals nothing else of its trial.

    A coach has one too. It is shown what its actor is, and to give None is to accept.
    """

    trial: LiveTrial

    def __init__(self, plan: Plan, name: str, scenario: str) -> None:
        self.token = secrets.token_urlsafe(24)
        self.link = f"/seat/{self.token}"
        self.name = name
        names = [each.name for each in plan.spec.players]
        self._who = names.index(name)
        spec = self.spec = plan.spec.players[self._who]
        self.is_coach = isinstance(spec, CoachSpec)
        self.actor = spec.seat if isinstance(spec, CoachSpec) else name
        """The actor that it plays, or coaches."""
        self._place = names.index(self.actor)
        self.log = SeatLog()
        self.briefing = briefing_of(plan, self.actor)
        self.has_begun = True
        """False while a trial on the clock waits for this seat's player to be ready."""
        self.visited = False
        self.saw_ending = asyncio.Event()
        self.tools: SeatTools | None = None
        """What its MCP address offers, once an agent has come."""
        self.scenario = scenario
        self.adapter = adapter_of(plan)
        self.seen: dict[str, Any] = {"tick": None, "observation": None, "info": {}}
        """The latest observation or view, as JSON."""
        self.latest_choices: dict[str, Any] | None = None
        """Those of its latest turn, or None before its first."""
        self._driver: SeatDriver | None = None
        self._has_left = False
        self._earned = 0.0
        self._pictured = -1  # the tick whose picture was last asked for
        self._stepped = asyncio.Event()
        self.actions = named_space(spec.action_type, spec.action_shape)
        # An action that came before its observation: the tick, the action and its side data.
        self._ready: tuple[int, Any, Mapping[str, Any] | None] | None = None
        self.keys = Keys(self)

    def follow(self, trial: LiveTrial) -> None:
        self.trial = trial
        trial.sinks.append(lambda tick, _: self._on_tick_closed(tick))
        trial.ended.add_done_callback(lambda _: self.log.touch())

    def await_player(self) -> None:
        """Hold the first tick of a trial on the clock until `begin`."""
        if self.trial.rules.pace.interval:
            self.has_begun = False
            self.trial.congested(arrival_of(self.name), True)

    def begin(self) -> None:
        """Let a trial on the clock open its first tick, as far as this seat is concerned."""
        if not self.has_begun:
            self.has_begun = True
            self.log.touch()
            self.trial.congested(arrival_of(self.name), False)

    async def play(self, session: ActorSession) -> None:
        """Run as the seat's implementation."""
        driver = self._driver = SeatDriver(session, keep=0)
        session.start()
        async for event in session.all_events():
            driver.receive(event)
            self._log_event(event)
            self._act_if_ready()
            if event.observation and self.must_act:
                self.keys.on_turn()
        self._has_left = True
        self.log.touch()

    @property
    def is_awaited(self) -> bool:
        """Whether the open tick waits for an action that nobody has given yet."""
        status = self.trial.open_tick.statuses[self._place]
        asked = status != IDLE if self.is_coach else status == AWAITED
        return asked and self._who in self.trial.awaited and self._ready is None

    @property
    def acts_next(self) -> bool:
        """Whether the next tick, which the pace is holding back, will ask this seat to act."""
        shown = self.trial.open_tick.observations
        remains = self._place in self.trial.cast.remaining
        return bool(shown and remains and (shown.acting is None or self._place in shown.acting))

    def read(self, data: Any) -> Any:
        """Parse an action, and check it against the tick's choices. Raises `Refusal`."""
        try:
            return action_from_json(self.actions, data, self.choices(), limits=self.trial.limits)
        except BadAction as error:
            self.trial.diagnostics.note_refused(self.name, str(error))
            raise invalid(error.problems, data) from None

    def give(self, action: Any, info: Mapping[str, Any] | None = None) -> None:
        """Play an action from `read` on the open tick, as soon as the seat is asked."""
        self._ready = self.trial.open_tick.number, action, info
        self._act_if_ready()

    def check_turn(self, tick: int) -> None:
        """Raise `Refusal` unless this tick waits for the seat's action."""
        if not self.must_act or tick != self._due_tick:
            why = f"It is tick {self._due_tick} now." if self.must_act else "It is not your turn."
            message = f"This action for tick {tick} was not played. {why}"
            raise Refusal(409, "stale_tick", "The game is over." if self.outcome else message)

    def reward(self, tick: int, value: float) -> None:
        """For a coach: reward its actor for a tick that it has been shown."""
        if self.outcome or self.trial.ending:
            raise Refusal(409, "trial_ended", "The game is over, so it takes no more rewards.")
        if not self._driver or self.seen["tick"] is None or not 0 <= tick <= self.seen["tick"]:
            raise Refusal(409, "stale_tick", f"Tick {tick} has yet to be shown.")
        self._driver.session.add_reward(value, 1.0, [self.actor], tick)

    async def changed(self, after: int, seconds: float) -> None:
        if self.log.version == after and not self.trial.ended.done():
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self.log.changed.wait()

    async def until(self, is_ready: Callable[[], object], seconds: float) -> None:
        """Wait for a condition, and then until the log has all that the trial has sent."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (is_ready() and self._is_caught_up):
                    await (asyncio.sleep(0) if is_ready() else self.log.changed.wait())

    async def picture(self, seconds: float) -> Picture | None:
        """Fetch its picture, after waiting up to `seconds` for another tick than the last time."""
        if seconds and self._pictured == self.trial.open_tick.number:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._stepped.wait()
        self._pictured = self.trial.open_tick.number
        return await self.trial.picture(self.actor)

    def note_visit(self) -> None:
        """Note that its player is being shown the seat as it is now."""
        self.visited = True
        if self.trial.ended.done():
            self.saw_ending.set()

    @property
    def observation(self) -> Any:
        """The latest observation or view, with its images still as arrays."""
        return self._driver.latest.observation if self._driver and self._driver.latest else None

    @property
    def proposal(self) -> Any:
        """For a coach who must answer, what its actor proposes. None if it has yet to act."""
        return self._driver.session.proposal if self._driver and self.must_act else None

    @property
    def seconds_left(self) -> float | None:
        """How long it is until the next tick, if the trial is on the clock."""
        pace = self.trial.rules.pace
        return max(pace.closes_at - monotonic(), 0) if pace.interval and not self.outcome else None

    @property
    def status(self) -> str:
        return "over" if self.outcome else "must_act" if self.must_act else "waiting"

    @property
    def reason(self) -> str | None:
        if not (outcome := self.outcome):
            return None
        own = self._driver and self._driver.session.reason
        ended = self.trial.result().reason if self.trial.ended.done() else ""
        return _REASONS.get(outcome, own or ended)

    @property
    def end_flags(self) -> dict[str, bool]:
        """Whether the game reached its own end, and whether it was cut short."""
        session, is_over = self._driver and self._driver.session, bool(self.outcome)
        terminated = bool(is_over and session and session.terminated)
        truncated = is_over and bool((session and session.truncated) or not terminated)
        return {"terminated": terminated, "truncated": truncated}

    @property
    def total_reward(self) -> float:
        if self.trial.ended.done():
            return self.trial.result().returns[self.actor]
        return self._earned

    @property
    def _is_caught_up(self) -> bool:
        driver = self._driver
        return not driver or self._has_left or self.trial.ended.done() or driver.is_caught_up

    @property
    def board_order(self) -> str:
        adapter = self.adapter
        return adapter.outline().board_order if adapter and adapter.is_built else "rows"

    @property
    def _due_tick(self) -> int | None:
        return self._driver.due.tick_id if self._driver and self._driver.due else None

    @property
    def must_act(self) -> bool:
        return self.is_awaited and self._due_tick == self.trial.open_tick.number

    @property
    def outcome(self) -> Outcome | None:
        if self._has_left and self._driver and self._driver.session.outcome:
            return self._driver.session.outcome
        return self.trial.result().outcome if self.trial.ended.done() else None

    def choices(self) -> dict[str, Any]:
        shown = self.trial.open_tick.observations
        extras = shown.extras.get(self._place) if shown and shown.extras else None
        return dict(decode_value(extras.choices)) if extras and extras.choices else {}

    def _log_event(self, event: RecvEvent) -> None:
        for reward in event.rewards:
            self._log_reward(reward)
        for each in event.messages:
            self.log.add("message", each.tick_id, sender=each.sender_name, payload=each.payload)
        if seen := event.observation or event.view:
            tick = seen.tick_id
            for sent in event.signals:
                self.log.add("signal", tick, text=sent.text, source=sent.source, data=sent.data)
            kind = "view" if event.view else "observation"
            entry = self.log.add(kind, tick, observation=seen.observation, info=seen.info)
            self.seen = {key: entry[key] for key in self.seen}
            if self.must_act:
                self.latest_choices = self.choices()

    def _log_reward(self, reward: RecvReward) -> None:
        """A coach's rewards are told apart, since they count toward no return."""
        totals: dict[str, float] = defaultdict(float)
        for source in reward.all_sources():
            kind = "coaching" if source.part == COACH_PART else "reward"
            totals[kind] += source.value * source.confidence
        self._earned += totals.get("reward", 0.0)
        for kind, value in totals.items():
            self.log.add(kind, reward.tick_id, value=value)

    def _act_if_ready(self) -> None:
        if self._driver and self._ready and self._ready[0] == self._due_tick:
            (tick, action, info), self._ready = self._ready, None
            if self.is_coach and action is None:
                self.log.add("accepted", tick, action=self._driver.session.proposal)
            else:
                self.log.add("action", tick, action=action)
            self._driver.act(action, info)

    def _on_tick_closed(self, tick: Tick) -> None:
        self._ready = None
        self._stepped.set()
        self._stepped.clear()
        if self._driver and self._driver.expire(tick.number) and tick.stepped:
            if self.is_coach:
                self.log.add("accepted", tick.number, action=self._driver.session.proposal)
            else:
                self.log.add("missed", tick.number)
        if (
            self._who in (tick.corrections or ())
            and (played := tick.actions[self._who]) is not None
        ):
            self.log.add("replaced", tick.number, action=self.actions.decode(played))
