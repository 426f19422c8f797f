"""The rewards and warnings of one trial."""

from collections.abc import Sequence

from trialyard._base.limits import WARNINGS_PER_TRIAL
from trialyard._core.ticks import Reward


class Ledger:
    """Counts each reward when it arrives, and holds it until it can be delivered."""

    __slots__ = ("_pending", "returns")

    def __init__(self, actors: int) -> None:
        self.returns = [0.0] * actors
        self._pending: list[list[Reward] | None] = [[] for _ in range(actors)]

    def add(self, reward: Reward, worth: float) -> None:
        for actor in reward.receivers:
            self.returns[actor] += worth
            pending = self._pending[actor]
            if pending is not None:
                pending.append(reward)

    def take(self, actor: int) -> Sequence[Reward]:
        pending = self._pending[actor]
        if not pending:
            return ()
        self._pending[actor] = []
        return pending

    def take_before(self, actor: int, tick: int) -> Sequence[Reward]:
        pending = self._pending[actor]
        if not pending:
            return ()
        self._pending[actor] = [reward for reward in pending if reward.tick >= tick]
        return [reward for reward in pending if reward.tick < tick]

    def close(self, actor: int) -> None:
        """From now on this actor's rewards count, but are not delivered."""
        self._pending[actor] = None

    def reopen(self, actor: int) -> None:
        self._pending[actor] = []


class Warnings:
    """The first warning on each subject, so that one bad habit cannot crowd out the rest."""

    __slots__ = ("_texts",)

    def __init__(self) -> None:
        self._texts: dict[object, str] = {}

    def add(self, text: str, subject: object = None, *, replace: bool = False) -> None:
        if replace:
            self._texts.pop(subject, None)
        if len(self._texts) < WARNINGS_PER_TRIAL:
            self._texts.setdefault(subject or text, text)
        else:
            self._texts[...] = "Further warnings were left out."

    def texts(self) -> list[str]:
        return list(self._texts.values())
