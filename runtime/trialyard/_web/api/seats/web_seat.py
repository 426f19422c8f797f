"""Web seats: the seats that people and agents play from outside, each opened by a secret link."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any

from trialyard._core.outcomes import Outcome
from trialyard._core.rewards import COACH_PART
from trialyard._core.spec import CoachSpec
from trialyard._core.ticks import ACTIVE, AWAITED, IDLE, Tick
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan, adapter_of
from trialyard._engine.steering import arrival_of
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import EventType, RecvEvent, RecvReward
from trialyard._sessions.seat_driver import SeatDriver
from trialyard._spaces.json_actions import BadAction, action_from_json
from trialyard._spaces.space import named_space
from trialyard._spaces.values import decode_value
from trialyard._web.api.seats.briefing import briefing_of, idle_controls
from trialyard._web.api.seats.coach_rewards import CoachRewards, Move
from trialyard._web.api.seats.keys import Keys
from trialyard._web.api.seats.log import LogEntry, SeatLog
from trialyard._web.api.seats.pictures import SeatPictures
from trialyard._web.api.seats.winners import PLAYED_OUT, check_winners
from trialyard._web.mcp.protocol import ToolServer
from trialyard._web.refusals import Refusal, invalid

_FAST_SECONDS = 0.5
"""Ticks that are shorter cannot be answered one by one."""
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
    pictures: SeatPictures

    def __init__(self, plan: Plan, name: str, scenario: str) -> None:
        self.token = secrets.token_urlsafe(24)
        self.link = f"/seat/{self.token}"
        self.name = name
        names = [each.name for each in plan.spec.players]
        self._who = names.index(name)
        """Its own index among the participants, by which the trial awaits it."""
        spec = self.spec = plan.spec.players[self._who]
        self.is_coach = isinstance(spec, CoachSpec)
        self.actor = spec.seat if isinstance(spec, CoachSpec) else name
        """The actor that it plays, or coaches."""
        self._actor_index = names.index(self.actor)
        """Where a tick has its observation and action. For a coach this is not `_who`."""
        self.log = SeatLog()
        self.briefing = briefing_of(plan, self.actor)
        self.has_begun = True
        """False while a trial on the clock waits for this seat's player to be ready."""
        self.visited = False
        self.saw_ending = asyncio.Event()
        self.tools: ToolServer | None = None
        """What its MCP address offers, once an agent has come."""
        self.has_no_agent = asyncio.Event()
        """Set while no MCP session is open."""
        self.has_no_agent.set()
        self.scenario = scenario
        self.adapter = adapter_of(plan)
        self.tick: int | None = None
        """That of the latest observation or view."""
        self._seen: LogEntry | None = None
        self.latest_choices: dict[str, Any] | None = None
        """Those of its latest turn, or None before its first."""
        self._driver: SeatDriver | None = None
        self._has_left = False
        self._earned = 0.0
        self.actions = named_space(spec.action_type, spec.action_shape)
        # An action that came before its observation: the tick, the action and its side data.
        self._ready: tuple[int, Any, Mapping[str, Any] | None] | None = None
        self.keys = Keys(self, [each.action for each in idle_controls(plan.spec, self.actor)])
        self.rewards = CoachRewards(self.log.touch) if self.is_coach else None

    def follow(self, trial: LiveTrial) -> None:
        self.trial = trial
        self.pictures = SeatPictures(trial, self.actor)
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
        if self.rewards:
            self.rewards.session = session
        session.start(auto_done_sending=not self.rewards)
        async for event in session.all_events():
            driver.receive(event)
            self._log_event(event)
            self._act_if_ready()
            if event.observation and self.must_act:
                self.keys.on_turn()
            if event.observation and event.type is EventType.ENDING:
                self._on_last_observation()
        self._has_left = True
        if self.rewards:
            self.rewards.close()
        self.log.touch()

    @property
    def is_awaited(self) -> bool:
        """Whether the open tick waits for an action that nobody has given yet."""
        status = self.trial.open_tick.statuses[self._actor_index]
        asked = status != IDLE if self.is_coach else status == AWAITED
        return asked and self._who in self.trial.awaited and self._ready is None

    @property
    def acts_next(self) -> bool:
        """Whether the next tick, which the pace is holding back, will ask this seat to act."""
        shown = self.trial.open_tick.observations
        remains = self._actor_index in self.trial.cast.remaining
        return bool(
            shown and remains and (shown.acting is None or self._actor_index in shown.acting)
        )

    def parse(self, data: Any, *, for_this_tick: bool) -> Any:
        """Parse an action, and perhaps check it against the tick's choices. Raises `BadAction`."""
        choices = self.choices() if for_this_tick else {}
        return action_from_json(self.actions, data, choices, limits=self.trial.limits)

    def read(self, data: Any) -> Any:
        """Parse an action, and check it against the tick's choices. Raises `Refusal`."""
        try:
            return self.parse(data, for_this_tick=True)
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

    def note_visit(self) -> None:
        """Note that its player is being shown the seat as it is now."""
        self.visited = True
        if self.trial.ended.done():
            self.saw_ending.set()

    @property
    def seen(self) -> dict[str, Any]:
        """The latest observation or view, as JSON."""
        if not self._seen:
            return {"tick": None, "observation": None, "info": {}}
        entry = self.log.read(self._seen)
        return {key: entry[key] for key in ("tick", "observation", "info")}

    @property
    def observation(self) -> Any:
        """The latest observation or view, with its images still as arrays."""
        return self._driver.latest.observation if self._driver and self._driver.latest else None

    @property
    def proposal(self) -> Any:
        """For a coach who must answer, what its actor proposes. None if it has yet to act."""
        return self._driver.session.proposal if self._driver and self.must_act else None

    @property
    def is_fast(self) -> bool:
        return 0 < self.trial.rules.pace.interval < _FAST_SECONDS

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
        extras = shown.extras.get(self._actor_index) if shown and shown.extras else None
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
            self._seen = self.log.add(kind, tick, observation=seen.observation, info=seen.info)
            self.tick = tick
            self.pictures.on_progress()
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
            proposal = self._driver.session.proposal if self.is_coach else None
            is_accepted = self.is_coach and action is None
            played = proposal if is_accepted else action
            self.log.add("accepted" if is_accepted else "action", tick, action=played)
            if self.rewards and played is not None:
                self.rewards.latest_move = Move(tick, played, proposal)
            self._driver.act(action, info)

    def _note_move(self, rewards: CoachRewards, tick: Tick) -> None:
        if (played := tick.actions[self._actor_index]) is None:
            return
        own = played if tick.statuses[self._actor_index] == ACTIVE else None
        proposed = (tick.corrections or {}).get(self._actor_index, own)
        proposal = None if proposed is None else self.actions.decode(proposed)
        rewards.latest_move = Move(tick.number, self.actions.decode(played), proposal)

    def _on_last_observation(self) -> None:
        if self.rewards and not self.trial.is_over:
            ending = self.trial.ending  # none yet for a seat that is dismissed
            is_played_out = not ending or ending.outcome in PLAYED_OUT
            may_wait = is_played_out and not self.trial.rules.pace.interval
            self.rewards.on_last_observation(may_wait=may_wait)

    def _on_tick_closed(self, tick: Tick) -> None:
        self._ready = None
        self.pictures.on_progress()
        if self.rewards and tick.stepped:
            self._note_move(self.rewards, tick)
        if self.trial.ending and not self.trial.is_over:
            check_winners(self.trial)
            # The last observations go out next, and may have none for this seat.
            asyncio.get_running_loop().call_soon(self._on_last_observation)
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
