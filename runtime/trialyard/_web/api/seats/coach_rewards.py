"""The rewards of a coach in a browser, which are for moves that have been played."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Any, NamedTuple

from trialyard._base.errors import UsageError
from trialyard._sessions.actor import ActorSession
from trialyard._web.refusals import Refusal, invalid_field

LAST_CALL_SECONDS = 20.0
"""Under the time for which the rules wait for a participant to be done sending."""
_LARGEST = 1e9
"""However many are sent, their sum stays finite."""


class Move(NamedTuple):
    """An action that was played for a coach's seat, or is bound to be."""

    tick: int
    action: Any
    proposal: Any


class CoachRewards:
    """What one coach can reward. Its session must start with `auto_done_sending=False`."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.session: ActorSession | None = None
        self.latest_move: Move | None = None
        self.has_page = False
        """Whether a person is there, for whom the end of the game waits a moment."""
        self._on_change = on_change
        self._closes_at: float | None = None
        self._is_closed = False

    @property
    def seconds_left(self) -> float | None:
        """How long the last move can still be rewarded, once the game is over."""
        if self._closes_at is None or self._is_closed:
            return None
        return max(self._closes_at - monotonic(), 0)

    def send(self, tick: int, value: float) -> None:
        """Reward the move of a tick. Raises `Refusal`."""
        if abs(value) > _LARGEST:
            message = f"A reward is between {-_LARGEST:,.0f} and {_LARGEST:,.0f}."
            raise invalid_field("value", message, {"value": value})
        if self._is_closed:
            raise Refusal(409, "trial_ended", "The game is over, so it takes no more rewards.")
        if not (self.session and self.latest_move and 0 <= tick <= self.latest_move.tick):
            raise Refusal(409, "stale_tick", f"No move has been played at tick {tick}.")
        try:
            self.session.add_reward(value, 1.0, [self.session.seat], tick)
        except UsageError:
            message = "This reward was not sent: one tick takes no more of them."
            raise Refusal(429, "backlogged", message) from None
        if tick == self.latest_move.tick:
            self.end_last_call()

    def on_last_observation(self, *, may_wait: bool) -> None:
        if self._closes_at is not None or self._is_closed:
            return
        self._closes_at = monotonic() + LAST_CALL_SECONDS
        if may_wait and self.has_page and self.latest_move:
            asyncio.get_running_loop().call_later(LAST_CALL_SECONDS, self.end_last_call)
            self._on_change()
        else:
            self.end_last_call()

    def end_last_call(self) -> None:
        """Let the trial end, if it waits for a reward for the last move."""
        if self.session and self.seconds_left is not None:
            self.close()
            self.session.sending_done()

    def close(self) -> None:
        self._is_closed = True
        self._on_change()
