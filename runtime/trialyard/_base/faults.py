"""Faults: why a participant left its trial."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal

FailureKind = Literal["code", "timeout", "connection"]


class FaultCode(StrEnum):
    """What went wrong, for code that has to tell faults apart without reading their messages.

    Link version 1 carries no code. Only those in `_core/frozen_texts.py` survive it, and the rest
    arrive as `OTHER`.
    """

    OTHER = auto()
    DECLINED = auto()
    """A draining service turned the participant away, so another replica may take it."""
    RESET_REFUSED = auto()
    """A hosted environment rejected the arguments of its reset."""
    ACTION_REFUSED = auto()
    BALANCE_SPENT = auto()
    KEY_REFUSED = auto()
    """These two come from a model's server, and would end every later trial too."""
    ORCHESTRATOR_STALLED = auto()
    """The orchestrator stood still until the peer gave up, so it takes the blame itself."""


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a participant left, as its host or link saw it. The rules turn it into a `Failure`."""

    kind: FailureKind
    message: str
    traceback: str = ""
    tick: int | None = None
    code: FaultCode = FaultCode.OTHER


class KnownFault(Exception):
    """An exception that carries a ready-made fault, such as one from another thread or process."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault
