"""Web seats: the seats that people and agents play from outside, each opened by a secret link."""

import asyncio
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from trialyard._core.outcomes import Outcome
from trialyard._core.ticks import AWAITED, Tick
from trialyard._engine.external_seats import human_seats, with_external_seats
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan, adapter_of
from trialyard._project.builtin_actors import HUMAN
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import RecvEvent
from trialyard._sessions.seat_driver import SeatDriver
from trialyard._spaces.json_actions import BadAction, action_from_json, choices_to_json
from trialyard._spaces.json_form import to_json
from trialyard._spaces.json_schemas import json_schema
from trialyard._spaces.space import named_space
from trialyard._spaces.values import decode_value
from trialyard._spaces.web_forms import web_form
from trialyard._web.backend import Backend
from trialyard._web.refusals import Refusal, dumps, invalid

if TYPE_CHECKING:
    from trialyard._web.mcp.seats import SeatTools

LOG_ENTRIES = 2_000
LOG_BYTES = 2 * 2**20

# The trial's own reasons for these may name another seat, or quote an exception or a path.
_REASONS = {
    Outcome.FAILED: "The trial failed. Its owner can see why.",
    Outcome.STOPPED: "The trial was stopped.",
    Outcome.INTERRUPTED: "The trial was interrupted.",
}


class WebSeat:
    """One seat and the log of what it was shown. It reveals nothing else of its trial."""

    trial: LiveTrial

    def __init__(self, plan: Plan, name: str, scenario: str) -> None:
        self.token = secrets.token_urlsafe(24)
        self.link = f"/seat/{self.token}"
        self.name = name
        self.version = 0
        self.visited = False
        self.saw_ending = asyncio.Event()
        self.tools: SeatTools | None = None
        """What its MCP address offers, once an agent has come."""
        self.scenario = scenario
        self.adapter = adapter_of(plan)
        self.seen: dict[str, Any] = {"tick": None, "observation": None, "info": {}}
        """The latest observation or view, as JSON."""
        self._driver: SeatDriver | None = None
        self._has_left = False
        self._who = [actor.name for actor in plan.spec.actors].index(name)
        spec = self.spec = plan.spec.actors[self._who]
        self._actions = named_space(spec.action_type, spec.action_shape)
        # An action that came before its observation: the tick, the action and its side data.
        self._ready: tuple[int, Any, Mapping[str, Any] | None] | None = None
        self._log: deque[tuple[dict[str, Any], int]] = deque()
        self._size = self._dropped = 0
        self._dropped_version = -1
        self._changed = asyncio.Event()

    def follow(self, trial: LiveTrial) -> None:
        self.trial = trial
        trial.sinks.append(lambda tick, _: self._on_tick_closed(tick))
        trial.ended.add_done_callback(lambda _: self._change())

    async def play(self, session: ActorSession) -> None:
        """Run as the seat's implementation."""
        driver = self._driver = SeatDriver(session, keep=0)
        session.start()
        async for event in session.all_events():
            driver.receive(event)
            self._log_event(event)
            self._act_if_ready()
        self._has_left = True
        self._change()

    @property
    def is_awaited(self) -> bool:
        """Whether the open tick waits for an action that nobody has given yet."""
        asked = self.trial.open_tick.statuses[self._who] == AWAITED
        return asked and self._who in self.trial.awaited and self._ready is None

    @property
    def acts_next(self) -> bool:
        """Whether the next tick, which the pace is holding back, will ask this seat to act."""
        shown = self.trial.open_tick.observations
        remains = self._who in self.trial.cast.remaining
        return bool(shown and remains and (shown.acting is None or self._who in shown.acting))

    def read(self, data: Any) -> Any:
        """Parse an action, and check it against the tick's choices. Raises `Refusal`."""
        try:
            return action_from_json(self._actions, data, self.choices(), limits=self.trial.limits)
        except BadAction as error:
            self.trial.diagnostics.note_refused(self.name, str(error))
            raise invalid(error.problems, data) from None

    def give(self, action: Any, info: Mapping[str, Any] | None = None) -> None:
        """Play an action from `read` on the open tick, as soon as the seat is asked."""
        self._ready = self.trial.open_tick.number, action, info
        self._act_if_ready()

    def act(self, tick: int, data: Any) -> None:
        if not self.must_act or tick != self._due_tick:
            why = f"It is tick {self._due_tick} now." if self.must_act else "It is not your turn."
            message = f"This action for tick {tick} was not played. {why}"
            raise Refusal(409, "stale_tick", "The game is over." if self.outcome else message)
        try:
            self.give(self.read(data))
        except Refusal as refusal:
            raise refusal.under("action") from None

    async def changed(self, after: int, seconds: float) -> None:
        if self.version == after and not self.trial.ended.done():
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._changed.wait()

    async def until(self, is_ready: Callable[[], object], seconds: float) -> None:
        """Wait for a condition, and then until the log has all that the trial has sent."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (is_ready() and self._is_caught_up):
                    await (asyncio.sleep(0) if is_ready() else self._changed.wait())

    def log_since(self, version: int) -> list[dict[str, Any]]:
        return [entry for entry, _ in self._log if entry["version"] > version]

    def dropped_since(self, version: int) -> bool:
        return self._dropped_version > version

    def note_visit(self) -> None:
        """Note that its player is being shown the seat as it is now."""
        self.visited = True
        if self.outcome:
            self.saw_ending.set()

    def to_json(self, since: int = -1) -> dict[str, Any]:
        """Describe the seat, with the log entries that came after the version `since`."""
        outcome, must_act = self.outcome, self.must_act
        self.note_visit()
        return {
            "version": self.version,
            "name": self.name,
            "scenario": self.scenario,
            "status": self.status,
            "outcome": outcome and outcome.value,
            "reason": self.reason,
            **self.seen,
            "action_schema": json_schema(self._actions.model),
            "action_form": web_form(self._actions.model),
            "board_order": self._board_order,
            "choices": choices_to_json(self._actions, self.choices()) if must_act else {},
            "return": to_json(self.total_reward),
            "log": self.log_since(since),
            "dropped": self._dropped,
        }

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
            return self.trial.result().returns[self.name]
        return self._driver.total_reward if self._driver else 0.0

    @property
    def _is_caught_up(self) -> bool:
        driver = self._driver
        return not driver or self._has_left or self.trial.ended.done() or driver.is_caught_up

    @property
    def _board_order(self) -> str:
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
        extras = shown.extras.get(self._who) if shown and shown.extras else None
        return dict(decode_value(extras.choices)) if extras and extras.choices else {}

    def _log_event(self, event: RecvEvent) -> None:
        for reward in event.rewards:
            self._note("reward", reward.tick_id, value=reward.total)
        for each in event.messages:
            self._note("message", each.tick_id, sender=each.sender_name, payload=each.payload)
        if seen := event.observation or event.view:
            tick = seen.tick_id
            for sent in event.signals:
                self._note("signal", tick, text=sent.text, source=sent.source, data=sent.data)
            kind = "view" if event.view else "observation"
            entry = self._note(kind, tick, observation=seen.observation, info=seen.info)
            self.seen = {key: entry[key] for key in self.seen}

    def _act_if_ready(self) -> None:
        if self._driver and self._ready and self._ready[0] == self._due_tick:
            (tick, action, info), self._ready = self._ready, None
            self._note("action", tick, action=action)
            self._driver.act(action, info)

    def _on_tick_closed(self, tick: Tick) -> None:
        self._ready = None
        if self._driver and self._driver.expire(tick.number) and tick.stepped:
            self._note("missed", tick.number)

    def _note(self, kind: str, tick: int, **parts: Any) -> dict[str, Any]:
        self._change()
        entry = {"version": self.version, "kind": kind, "tick": tick, **to_json(parts)}
        self._log.append((entry, len(dumps(entry))))
        self._size += self._log[-1][1]
        while len(self._log) > (1 if self._size > LOG_BYTES else LOG_ENTRIES):
            oldest, size = self._log.popleft()
            self._size -= size
            self._dropped_version = oldest["version"]
            self._dropped += 1
        return entry

    def _change(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed.clear()


class SeatRegistry:
    """The web seats of a server, by token and by trial. Use it on the engine's loop.

    The seats are kept in the engine's `EndedTrials`. A link works until that evicts its seat.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._by_token: dict[str, WebSeat] = {}

    def start(self, plan: Plan, seed: int | None, names: Iterable[str], scenario: str) -> LiveTrial:
        """Start a trial with web seats for `names` and for `human`, which show `scenario`."""
        engine = self._backend.engine
        seats = {name: WebSeat(plan, name, scenario) for name in (*names, *human_seats(plan))}
        if not seats:
            return engine.start(plan, seed)
        trial = engine.start(with_external_seats(plan, seats, HUMAN), seed)
        for seat in seats.values():
            seat.follow(trial)
        self._by_token |= {seat.token: seat for seat in seats.values()}
        engine.ended.attach(
            engine.ended.links, trial, seats, lambda: self._drop_links(seats.values())
        )
        return trial

    def of(self, trial: LiveTrial | None) -> dict[str, WebSeat]:
        ended = self._backend.engine.ended
        return (ended.get(ended.links, trial.id) if trial else None) or {}

    def all(self) -> list[WebSeat]:
        return list(self._by_token.values())

    def find(self, token: str) -> WebSeat:
        if token not in self._by_token:
            raise Refusal(404, "unknown_seat", "This link is unknown, or its game is long over.")
        return self._by_token[token]

    def _drop_links(self, seats: Iterable[WebSeat]) -> None:
        for seat in seats:
            del self._by_token[seat.token]
