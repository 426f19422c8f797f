"""Every limit that a user can meet, and its setting. docs/limits.md has the same table."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

from trialyard._base.errors import UsageError

_KIB, _MIB, _GIB = 2**10, 2**20, 2**30
_BYTES_IN = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}
_BYTES_IN |= {"kib": _KIB, "mib": _MIB, "gib": _GIB}
_SETTING = re.compile(r"([0-9]{1,3}(?:[,_][0-9]{3}){1,5}|[0-9]{1,18})\s*([a-z]*)")


class Limit:
    """As text it is its value and its variable, for a refusal to quote."""

    settings: ClassVar[Mapping[str, str]] = {}
    """The package puts the environment here: the rules may not reach for it."""

    def __init__(self, name: str, default: int, what: str, most: int = 0, least: int = 1) -> None:
        self.variable = f"TRIALYARD_MAX_{name}"
        self.default = default
        self.what = what
        self.least = least
        self.most = most
        self._is_size = name.endswith("_BYTES")
        self._unit = " s" if name.endswith("_SECONDS") else ""
        LIMITS.append(self)

    @cached_property
    def value(self) -> int:
        """Read once, on first use. Raises `UsageError` for a bad setting."""
        text = self.settings.get(self.variable, "").strip()
        return self.parse(text, self.variable) if text else self.default

    def parse(self, text: str, name: str) -> int:
        units = _BYTES_IN if self._is_size else {"": 1, self._unit.strip(): 1}
        if (found := _SETTING.fullmatch(text.strip().lower())) and found[2] in units:
            value = int(found[1].replace(",", "")) * units[found[2]]
            if self.least <= value <= (self.most or value):
                return value
        kind = "a size, such as 4096 or 64MiB," if self._is_size else "a whole number"
        top = f"to {self.shown(self.most)}" if self.most else "up"
        raise UsageError(f"{name} is {kind} from {self.least} {top}, not {text!r:.80}.")

    def shown(self, value: int) -> str:
        if not self._is_size:
            return f"{value:,}{self._unit}"
        for unit, size in (("GiB", _GIB), ("MiB", _MIB), ("KiB", _KIB)):
            if value % size == 0:
                return f"{value // size:,} {unit}"
        return f"{value:,} bytes"

    def __str__(self) -> str:
        return f"{self.shown(self.value)} ({self.variable})"


LIMITS: list[Limit] = []

TRIALS = Limit("TRIALS", 10_000, "Trials at once, in one process or one run")
WAITING = Limit("WAITING", 10_000, "Trials that wait for a place", least=0)
ACTORS = Limit("ACTORS", 4_096, "Actors in a trial")
EPISODES = Limit("EPISODES", 4_096, "Open episodes of the step API")
# Long enough for a slow model, or for a trainer's update between two batches.
IDLE_SECONDS = Limit("IDLE_SECONDS", 900, "Time for which an episode may lie idle")
BENCHMARKS = Limit("BENCHMARKS", 4, "Benchmarks at once on a web server")
WORKERS = Limit("WORKERS", 256, "Workers on one machine")
ABANDONED_THREADS = Limit("ABANDONED_THREADS", 64, "Stuck threads of one implementation")

# SQLite takes no value of 1 GB, and a tick is stored as one.
MESSAGE_BYTES = Limit(
    "MESSAGE_BYTES", 256 * _MIB, "One set of observations, action, message or state", 512 * _MIB
)
REQUEST_BYTES = Limit("REQUEST_BYTES", 4 * _MIB, "One web request, or frame of a socket")
MODEL_BYTES = Limit("MODEL_BYTES", 250 * _MIB, "One version of a published model", 512 * _MIB)
PICTURE_BYTES = Limit("PICTURE_BYTES", 4 * _MIB, "One picture", 512 * _MIB)
DRAW_SECONDS = Limit("DRAW_SECONDS", 5, "Time to draw one picture")
PROJECT_BYTES = Limit("PROJECT_BYTES", 100 * _MIB, "A project that is sent to Ray")

SENDS_PER_TICK = Limit("SENDS_PER_TICK", 10_000, "Rewards and messages of a participant in a tick")
SENT_BYTES = Limit("SENT_BYTES", 256 * _MIB, "All messages and user data of a tick", 512 * _MIB)
SIGNALS_PER_SECOND = Limit("SIGNALS_PER_SECOND", 10_000, "Signals to one trial in a second")
SIGNALS_PER_TICK = Limit("SIGNALS_PER_TICK", 1_000, "Signals that wait for a tick")
SIGNAL_BYTES = Limit("SIGNAL_BYTES", 64 * _KIB, "Each of a signal's text, source and data")
TICKS_AHEAD = Limit("TICKS_AHEAD", 1_000, "Ticks asked for ahead")

# Reading takes several of Python's 1,000 stack frames for each level.
NESTING = Limit("NESTING", 64, "Nesting of YAML, settings and JSON", 96)
# Each level takes up to three of the 100 nested messages that protobuf will parse.
VALUE_NESTING = Limit("VALUE_NESTING", 30, "Nesting of a plain value", 30)
YAML_BYTES = Limit("YAML_BYTES", _MIB, "A YAML file", _GIB)
YAML_VALUES = Limit("YAML_VALUES", 100_000, "Values in YAML, with its aliases expanded")
YAML_TEXT_BYTES = Limit("YAML_TEXT_BYTES", 16 * _MIB, "Text in YAML, with its aliases expanded")
EVENT_BYTES = Limit("EVENT_BYTES", _MIB, "A line of an event file", _GIB)
FEED_BYTES = Limit("FEED_BYTES", 4 * _MIB, "One answer of a feed")
FEED_SECONDS = Limit("FEED_SECONDS", 20, "Time to fetch a feed")

FEED_ITEMS = Limit("FEED_ITEMS", 1_000, "Items read from one answer of a feed")
SEEN_ITEMS = Limit("SEEN_ITEMS", 10_000, "Items of a feed remembered, so that none comes twice")
UNREAD_SIGNALS = Limit("UNREAD_SIGNALS", 10_000, "Signals that an actor has yet to be shown")
REACTIONS = Limit("REACTIONS", 1_000, "Reactions of a trial in memory")
REACTION_BYTES = Limit("REACTION_BYTES", 8 * _MIB, "Size of those reactions")
ENDED_TRIALS = Limit("ENDED_TRIALS", 10_000, "Ended trials whose results a server remembers")
RECENT_TRIALS = Limit("RECENT_TRIALS", 100, "Ended trials whose state and reactions it keeps")

# These are no settings: nothing is refused at them, or a format fixes them.
UNREAD_EVENTS = 1_000
"""Beyond this backlog, a participant's trial waits for it before the next tick."""
WARNINGS_PER_TRIAL = 20
MAX_SEED = 2**63 - 1
SECONDS_TO_HEAR = 10.0
"""How long `publish` waits for a peer. A later one still hears before its next observation."""


def read_limits() -> dict[str, int]:
    """Call it before any work, so that a bad setting is not first met in the middle of a trial."""
    return {limit.variable: limit.value for limit in LIMITS}


def too_large(what: str, size: int) -> UsageError:
    return UsageError(
        f"{what} takes {size:,} bytes, over the limit of {MESSAGE_BYTES}. "
        "Send less, or raise the limit in every process."
    )
