"""The keys of a seat's page, which are played on a paced trial's ticks with no round trip."""

import asyncio
from collections import deque
from collections.abc import Sequence
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any

from trialyard._spaces.json_actions import BadAction, action_from_json
from trialyard._web.refusals import Refusal, invalid

if TYPE_CHECKING:
    from trialyard._web.api.seats.web_seat import WebSeat

SILENT_SECONDS = 2.0
"""A page repeats what is held more often than this, for as long as it is there."""
_MOST_PRESSES = 3
"""More would be played so long after they were pressed that they no longer made sense."""
_LAST_MOMENT = 0.1
"""How many seconds before its tick closes a held key, or the idle control, is played."""


class Keys:
    """What a seat's page has pressed, and what it holds. Each is an action, as JSON."""

    def __init__(self, seat: "WebSeat") -> None:
        self._seat = seat
        self._pressed: deque[Any] = deque()  # each is played once, however soon it was let go
        self._held: Sequence[Any] = ()  # one action, or none
        self._idle = [each["action"] for each in seat.briefing["controls"] if each["idle"]]
        self._heard_at = -inf

    def report(self, pressed: Sequence[Any], held: Sequence[Any]) -> None:
        """Take what has been pressed since the last report, and what is held. Raises `Refusal`."""
        seat = self._seat
        for data in (*pressed, *held):
            try:
                action_from_json(seat.actions, data, limits=seat.trial.limits)
            except BadAction as error:
                raise invalid(error.problems, data) from None
        room = _MOST_PRESSES - len(self._pressed)
        self._pressed += pressed[:room]
        self._held = held
        self.note_presence()
        self._play_pressed()
        if pressed[room:]:
            raise Refusal(409, "backlogged", "Not played: your earlier moves are still waiting.")

    def note_presence(self) -> None:
        self._heard_at = monotonic()

    def on_turn(self) -> None:
        """Play a press now. What is only held can wait, so that a press may still answer."""
        self._play_pressed()
        if not self._seat.must_act or (left := self._seat.seconds_left) is None:
            return
        tick = self._seat.seen["tick"]
        if left <= _LAST_MOMENT:
            self._play_held(tick)
        else:
            asyncio.get_running_loop().call_later(left - _LAST_MOMENT, self._play_held, tick)

    def _play_pressed(self) -> None:
        seat = self._seat
        while self._pressed and seat.must_act:
            if not self._play_if_legal(self._pressed.popleft()):
                seat.log.add("refused", seat.seen["tick"])

    def _play_held(self, tick: int) -> None:
        """Without its page the seat misses the tick, so that no record credits a person with it."""
        seat = self._seat
        is_due = seat.must_act and tick == seat.seen["tick"] and seat.seconds_left is not None
        if not is_due or monotonic() - self._heard_at > SILENT_SECONDS:
            return
        if any(map(self._play_if_legal, self._held)):
            return
        if seat.is_coach:
            seat.give(None)
        else:
            any(map(self._play_if_legal, self._idle))

    def _play_if_legal(self, data: Any) -> bool:
        seat = self._seat
        try:
            action = action_from_json(seat.actions, data, seat.choices(), limits=seat.trial.limits)
        except BadAction:
            return False
        seat.give(action)
        return True
