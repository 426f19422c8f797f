"""What a reset/step caller is told of its seat's coach."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from trialyard._core.rewards import COACH_PART
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import RecvEvent
from trialyard._sessions.internals import action_space_of, inbox_of, init_of
from trialyard._sessions.seat_driver import SeatDriver
from trialyard._store.history import Chooser

COACH_REWARD = "coach_reward"


class Coaching(NamedTuple):
    """What became of a seat's latest action, and its coach's share of a turn's reward."""

    action: Any
    """What was played. None if the seat was late, and has no default."""
    chosen_by: Chooser
    reward: float

    def as_info(self, convert: Callable[[Any], Any]) -> dict[str, Any]:
        """Return the entries of `info`. `convert` gives an action the form that the caller uses."""
        played = {} if self.action is None else {"played_action": convert(self.action)}
        return played | {"chosen_by": self.chosen_by, COACH_REWARD: self.reward}


class CoachedDriver(SeatDriver):
    """A driver that also follows what the seat's coach does."""

    def __init__(self, session: ActorSession, keep: int, default_action: bytes | None) -> None:
        super().__init__(session, keep)
        self._default_action = default_action
        space = action_space_of(session)
        self._encode, self._decode = space.encoder(init_of(session).limits), space.decode
        self._overruled = inbox_of(session).overruled = deque[tuple[int, bytes]](maxlen=keep)
        self._coach_reward = 0.0
        self._tick: int | None = None
        self._played: tuple[bytes | None, Chooser] = None, "default"

    def receive(self, event: RecvEvent) -> None:
        for source in event.rewards[0].all_sources() if event.rewards else ():
            if source.part == COACH_PART:
                self._coach_reward += source.value * source.confidence
        super().receive(event)

    def clear(self, keep_reward: bool = False) -> None:
        super().clear(keep_reward)
        if not keep_reward:
            self._coach_reward = 0.0

    def act(self, action: Any, info: Mapping[str, Any] | None = None) -> None:
        assert self.due is not None
        tick = self.due.tick_id
        super().act(action, info)
        self._tick, self._played = tick, (None if action is None else self._encode(action), "actor")

    def miss(self, tick: int) -> None:
        """Note that the caller's action came too late for its tick."""
        self._tick, self._played = tick, (self._default_action, "default")

    def coaching(self) -> Coaching:
        while self._overruled and self._tick is not None and self._overruled[0][0] <= self._tick:
            tick, action = self._overruled.popleft()
            if tick == self._tick:
                self._played = action, "coach"
        payload, chosen_by = self._played
        played = None if payload is None else self._decode(payload)
        return Coaching(played, chosen_by, self._coach_reward)

    @property
    def has_news(self) -> bool:
        """Whether the seat has acted, or its coach has rewarded it."""
        return self._tick is not None or bool(self._coach_reward)
