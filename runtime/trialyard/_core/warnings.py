"""Warnings: what went wrong in a trial without making it fail."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto

from trialyard._base.limits import WARNINGS_PER_TRIAL


class WarningCode(StrEnum):
    """What a warning is about, for code that has to tell warnings apart without reading them.

    Store format 1 and the control service carry no code. Only those in `frozen_texts.py` survive
    them, and the rest arrive as `OTHER`.
    """

    OTHER = auto()
    SEND_DROPPED = auto()
    OPTIONAL_ACTOR_FAILED = auto()
    LATE_CRASH = auto()
    """A participant raised after its last observation."""
    LATE_FAILURE = auto()
    """A participant failed after its last observation, with no traceback."""
    BEHIND_THE_PACE = auto()
    MODEL_FELL_BACK = auto()
    SPEAKS_COGMENT = auto()
    SEEDS_ITSELF = auto()
    FORK_DIVERGED = auto()
    PICTURE_FAILED = auto()
    SOURCE_FAILED = auto()
    DATALOG_FAILED = auto()
    COLUMNS_IGNORED = auto()
    TOO_MANY = auto()


@dataclass(frozen=True, slots=True)
class TrialWarning:
    """One warning of a trial. Users see only its text."""

    code: WarningCode
    text: str
    participant: str | None = None
    tick: int | None = None
    exception: str = ""
    """For a `LATE_CRASH`, the exception's type and message."""


_TOO_MANY = TrialWarning(WarningCode.TOO_MANY, "Further warnings were left out.")


class WarningLog:
    """A trial's warnings: the first on each subject, so that repeats cannot crowd out the rest."""

    __slots__ = ("_by_subject",)

    def __init__(self) -> None:
        self._by_subject: dict[Hashable, TrialWarning] = {}

    def add(self, warning: TrialWarning, subject: Hashable = None, replace: bool = False) -> None:
        """Keep the warning if it is the first on its subject, which by default is its text."""
        subject = subject or warning.text
        if replace:
            self._by_subject.pop(subject, None)
        if len(self._by_subject) < WARNINGS_PER_TRIAL:
            self._by_subject.setdefault(subject, warning)
        else:
            self._by_subject[WarningCode.TOO_MANY] = _TOO_MANY

    def __iter__(self) -> Iterator[TrialWarning]:
        return iter(self._by_subject.values())
