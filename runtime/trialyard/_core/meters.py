"""How one participant has kept up."""

from collections import deque
from typing import Final

from trialyard._base.faults import Fault

LATENCIES_KEPT: Final = 200


class Meter:
    __slots__ = ("defaults", "last_error", "latencies", "missed_in_a_row", "timeouts")

    def __init__(self) -> None:
        self.latencies: deque[float] = deque(maxlen=LATENCIES_KEPT)
        """The seconds that each of its latest answers took."""
        self.timeouts = 0
        self.defaults = 0
        self.missed_in_a_row = 0
        """Paced ticks, since it last acted."""
        self.last_error: str | None = None

    def note(self, fault: Fault) -> None:
        self.timeouts += fault.kind == "timeout"
        self.last_error = fault.message
