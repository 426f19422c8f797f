"""The keys of a seat's page, which are played on a paced trial's ticks with no round trip."""

import asyncio
from collections import deque
from collections.abc import Sequence
from math import inf
from time import monotonic
from typing import Any, Protocol

from trialyard._spaces.json_actions import BadAction
from trialyard._web.api.seats.log import SeatLog
from trialyard._web.refusals import Refusal, invalid

SILENT_SECONDS = 2.0
"""A page repeats what is held more often than this, for as long as it is there."""
PRESS_SECONDS = 1.0
"""A press that has waited longer for its turn no longer makes sense."""
_MOST_PRESSES = 3
_LAST_MOMENT = 0.1
"""How many seconds before its tick closes a held key, or the idle control, is played."""


class KeyedSeat(Protocol):
    """What keys need of the seat that they play."""

    is_coach: bool
    log: SeatLog
    tick: int | None

    @property
    def must_act(self) -> bool: ...
    @property
    def is_fast(self) -> bool: ...
    @property
    def seconds_left(self) -> float | None: ...
    def parse(self, data: Any, *, for_this_tick: bool) -> Any: ...
    def give(self, action: Any) -> None: ...


class Keys:
    """What a seat's page has pressed, and what it holds. Each is an action, as JSON."""

    def __init__(self, seat: KeyedSeat, idle: Sequence[Any]) -> None:
        self._seat = seat
        # Each is played once, however soon it was let go. It comes with the time of its arrival.
        self._pressed: deque[tuple[Any, float]] = deque()
        self._held: Sequence[Any] = ()  # one action, or none
        self._idle = idle
        self._heard_at = -inf

    def report(self, pressed: Sequence[Any], held: Sequence[Any], tick: int | None) -> None:
        """Take what has been pressed since the last report, and what is held. Raises `Refusal`.

        `tick` is the one that the page showed at the first of these presses.
        """
        seat = self._seat
        for data in (*pressed, *held):
            try:
                seat.parse(data, for_this_tick=False)
            except BadAction as error:
                raise invalid(error.problems, data) from None
        self._held = held
        self.note_presence()
        self._drop_expired()
        room = _MOST_PRESSES - len(self._pressed)
        why = "your earlier moves are still waiting"
        if pressed and seat.is_coach and not seat.is_fast:
            # Kept for another tick, a press would replace a proposal that nobody has seen.
            room = int(seat.must_act and tick == seat.tick)
            why = "there is no proposal to replace now"
        self._pressed += ((data, monotonic()) for data in pressed[:room])
        self._play_pressed()
        if pressed[room:]:
            raise Refusal(409, "not_played", f"Not played: {why}.")

    def note_presence(self) -> None:
        self._heard_at = monotonic()

    def on_turn(self) -> None:
        """Play a press now. What is only held can wait, so that a press may still answer."""
        self._drop_expired()
        self._play_pressed()
        if not self._seat.must_act or (left := self._seat.seconds_left) is None:
            return
        tick = self._seat.tick
        if left <= _LAST_MOMENT:
            self._play_held(tick)
        else:
            asyncio.get_running_loop().call_later(left - _LAST_MOMENT, self._play_held, tick)

    def _drop_expired(self) -> None:
        while self._pressed and monotonic() - self._pressed[0][1] > PRESS_SECONDS:
            self._seat.log.add("expired", self._seat.tick or 0, action=self._pressed.popleft()[0])

    def _play_pressed(self) -> None:
        seat = self._seat
        while self._pressed and seat.must_act:
            if not self._play_if_legal(self._pressed.popleft()[0]):
                seat.log.add("refused", seat.tick or 0)

    def _play_held(self, tick: int | None) -> None:
        """Without its page the seat misses the tick, so that no record credits a person with it."""
        seat = self._seat
        is_due = seat.must_act and tick == seat.tick and seat.seconds_left is not None
        if not is_due or monotonic() - self._heard_at > SILENT_SECONDS:
            return
        if any(map(self._play_if_legal, self._held)):
            return
        if seat.is_coach:
            seat.give(None)
        else:
            any(map(self._play_if_legal, self._idle))

    def _play_if_legal(self, data: Any) -> bool:
        try:
            action = self._seat.parse(data, for_this_tick=True)
        except BadAction:
            return False
        self._seat.give(action)
        return True
