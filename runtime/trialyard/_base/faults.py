"""Why a participant left its trial."""

from dataclasses import dataclass
from typing import Literal

FailureKind = Literal["code", "timeout", "connection"]


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a participant left, as its host or link saw it. The trial adds who it was."""

    kind: FailureKind
    message: str
    traceback: str = ""
    tick: int | None = None
    ours: bool = False
    """The orchestrator caused it, and takes the blame in place of the participant."""


class KnownFault(Exception):
    """A failure that is already put into words, such as one from another thread or process."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault
