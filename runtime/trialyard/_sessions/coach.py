"""The session of a coach."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from google.protobuf.message import Message

from trialyard._base.errors import UsageError
from trialyard._core.rewards import COACH_PART
from trialyard._core.ticks import NOW, VIEW, Extras, Reward
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.catalog import ClassSpaces
from trialyard._sessions.inbox import Inbox
from trialyard._sessions.ports import SessionInit, Uplink
from trialyard._sessions.session import names_in
from trialyard._spaces.space import DECODE_ERRORS, Space


class CoachInbox(Inbox):
    """An inbox that also keeps the proposal of the observation that was read last."""

    def __init__(self, init: SessionInit, uplink: Uplink, who: int, spaces: ClassSpaces) -> None:
        super().__init__(init, uplink, who, (spaces.observation,))
        self._action_space: Space = spaces.action
        self._latest: Any = None
        self._earlier: Any = None

    @property
    def proposal(self) -> Any:
        return self._latest if self._unread is None else self._earlier

    def observe(
        self,
        tick: int,
        payload: bytes | None,
        role: int,
        rewards: Sequence[Reward],
        extras: Extras | None,
    ) -> None:
        if role != VIEW:
            self._earlier, self._latest = self.proposal, None
            try:
                if extras and extras.proposal is not None:
                    self._latest = self._action_space.decode(extras.proposal)
            except DECODE_ERRORS as error:
                self._cannot_decode(f"The proposal for tick {tick}", self._action_space, error)
        super().observe(tick, payload, role, rewards, extras)


class CoachSession(ActorSession):
    """A coach's part in one trial: an actor's session in which to give no action is to accept."""

    def _new_inbox(self, received: Sequence[Space]) -> Inbox:
        spaces = self._classes[self._init.actor_class]
        return CoachInbox(self._init, self._uplink, self._who, spaces)

    def add_reward(
        self,
        value: float,
        confidence: float = 1.0,
        to: Iterable[str] | None = None,
        tick_id: int = NOW,
        user_data: Message | None = None,
        part: str | None = None,
    ) -> None:
        """Reward the actor that is coached. It gets this as the part "coach"."""
        seat = self._init.coached
        if to is not None and (others := [e for e in names_in(to, "add_reward") if e != seat]):
            raise UsageError(
                f'A coach rewards only its own actor, "{seat}", not {others[0]!r:.80}. '
                "Leave out to=."
            )
        if part not in (None, COACH_PART):
            raise UsageError(f'A coach\'s rewards are the part "{COACH_PART}". Leave out part=.')
        super().add_reward(value, confidence, [seat], tick_id, user_data)

    def send_message(
        self, payload: Message, to: Iterable[str] = (), to_environment: bool = False
    ) -> NoReturn:
        raise UsageError("A coach cannot send messages. It may give an action, or add a reward.")

    def _check_no_action(self) -> None:
        pass

    def _send_no_action(self, tick: int, info: bytes | None) -> None:
        self._uplink.accept(self._who, tick, info)
