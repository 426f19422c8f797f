"""Every limit that a user can meet. docs/reference/limits.md has the same table."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from trialyard._base.errors import UsageError

_KIB, _MIB, _GIB = 2**10, 2**20, 2**30
_BYTES_IN = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}
_BYTES_IN |= {"kib": _KIB, "mib": _MIB, "gib": _GIB}
_SETTING = re.compile(r"([0-9]{1,3}(?:[,_][0-9]{3}){1,5}|[0-9]{1,18})\s*([a-z]*)")


@dataclass(frozen=True, slots=True)
class Limit:
    """One limit. It prints as its value and its variable, so that an error can quote it."""

    name: str
    value: int
    what: str
    most: int = 0
    """The highest value that may be set, or 0 for any."""
    least: int = 1

    @property
    def variable(self) -> str:
        return f"TRIALYARD_MAX_{self.name}"

    def set_to(self, text: str, source: str) -> Self:
        """A copy with the value in `text`. An error blames `source`, a variable or a flag."""
        units = _BYTES_IN if self._is_size else {"": 1, self._unit.strip(): 1}
        if (found := _SETTING.fullmatch(text.strip().lower())) and found[2] in units:
            value = int(found[1].replace(",", "")) * units[found[2]]
            if self.least <= value <= (self.most or value):
                return replace(self, value=value)
        kind = "a size, such as 4096 or 64MiB," if self._is_size else "a whole number"
        top = f"to {self.shown(self.most)}" if self.most else "up"
        raise UsageError(f"{source} is {kind} from {self.least} {top}, not {text!r:.80}.")

    def shown(self, value: int) -> str:
        if not self._is_size:
            return f"{value:,}{self._unit}"
        for unit, size in (("GiB", _GIB), ("MiB", _MIB), ("KiB", _KIB)):
            if value % size == 0:
                return f"{value // size:,} {unit}"
        return f"{value:,} bytes"

    def __str__(self) -> str:
        return f"{self.shown(self.value)} ({self.variable})"

    @property
    def _is_size(self) -> bool:
        return self.name.endswith("_BYTES")

    @property
    def _unit(self) -> str:
        return " s" if self.name.endswith("_SECONDS") else ""


@dataclass(frozen=True, kw_only=True, repr=False)
class Limits:
    """The limits in force for one orchestrator, service or project."""

    trials: Limit = Limit("TRIALS", 10_000, "Trials at once, in one process or one run")
    waiting: Limit = Limit("WAITING", 10_000, "Trials that wait for a place", least=0)
    actors: Limit = Limit("ACTORS", 4_096, "Actors in a trial")
    episodes: Limit = Limit("EPISODES", 4_096, "Open episodes of the step API")
    # Long enough for a slow model, or for a trainer's update between two batches.
    idle_seconds: Limit = Limit("IDLE_SECONDS", 900, "Time for which an episode may lie idle")
    benchmarks: Limit = Limit("BENCHMARKS", 4, "Benchmarks at once on a web server")
    entries: Limit = Limit("ENTRIES", 10_000, "Entries in a directory")
    workers: Limit = Limit("WORKERS", 256, "Workers on one machine")
    abandoned_threads: Limit = Limit("ABANDONED_THREADS", 64, "Stuck threads of one implementation")

    # SQLite takes no value of 1 GB, and a tick is stored as one.
    message_bytes: Limit = Limit(
        "MESSAGE_BYTES", 256 * _MIB, "One set of observations, action, message or state", 512 * _MIB
    )
    request_bytes: Limit = Limit("REQUEST_BYTES", 4 * _MIB, "One web request, or frame of a socket")
    model_bytes: Limit = Limit(
        "MODEL_BYTES", 250 * _MIB, "One version of a published model", 512 * _MIB
    )
    picture_bytes: Limit = Limit("PICTURE_BYTES", 4 * _MIB, "One picture", 512 * _MIB)
    watched_picture_bytes: Limit = Limit(
        "WATCHED_PICTURE_BYTES", 64 * _MIB, "The pictures that the web page records of a trial"
    )
    draw_seconds: Limit = Limit("DRAW_SECONDS", 5, "Time to draw one picture")
    note_bytes: Limit = Limit("NOTE_BYTES", _MIB, "One note on a trial", 512 * _MIB)
    entry_bytes: Limit = Limit("ENTRY_BYTES", 16 * _KIB, "One entry in a directory")
    project_bytes: Limit = Limit("PROJECT_BYTES", 100 * _MIB, "A project that is sent to Ray")

    sends_per_tick: Limit = Limit(
        "SENDS_PER_TICK", 10_000, "Rewards and messages of a participant in a tick"
    )
    parts: Limit = Limit("PARTS", 100, "Names of rewards' parts in a trial")
    sent_bytes: Limit = Limit(
        "SENT_BYTES", 256 * _MIB, "All messages and user data of a tick", 512 * _MIB
    )
    signals_per_second: Limit = Limit(
        "SIGNALS_PER_SECOND", 10_000, "Signals to one trial in a second"
    )
    signals_per_tick: Limit = Limit("SIGNALS_PER_TICK", 1_000, "Signals that wait for a tick")
    signal_bytes: Limit = Limit(
        "SIGNAL_BYTES", 64 * _KIB, "Each of a signal's text, source and data"
    )
    ticks_ahead: Limit = Limit("TICKS_AHEAD", 1_000, "Ticks asked for ahead")

    # Reading takes several of Python's 1,000 stack frames for each level.
    nesting: Limit = Limit("NESTING", 64, "Nesting of YAML, settings and JSON", 96)
    # Each level takes up to three of the 100 nested messages that protobuf will parse.
    value_nesting: Limit = Limit("VALUE_NESTING", 30, "Nesting of a plain value", 30)
    yaml_bytes: Limit = Limit("YAML_BYTES", _MIB, "A YAML file", _GIB)
    yaml_values: Limit = Limit("YAML_VALUES", 100_000, "Values in YAML, with its aliases expanded")
    yaml_text_bytes: Limit = Limit(
        "YAML_TEXT_BYTES", 16 * _MIB, "Text in YAML, with its aliases expanded"
    )
    task_bytes: Limit = Limit("TASK_BYTES", 16 * _MIB, "A row of a task file", 256 * _MIB)
    plays_of_task: Limit = Limit("PLAYS_OF_TASK", 100_000, "Samples times variants in a run")
    event_bytes: Limit = Limit("EVENT_BYTES", _MIB, "A line of an event file", _GIB)
    feed_bytes: Limit = Limit("FEED_BYTES", 4 * _MIB, "One answer of a feed")
    feed_seconds: Limit = Limit("FEED_SECONDS", 20, "Time to fetch a feed")

    feed_items: Limit = Limit("FEED_ITEMS", 1_000, "Items read from one answer of a feed")
    seen_items: Limit = Limit(
        "SEEN_ITEMS", 10_000, "Items of a feed remembered, so that none comes twice"
    )
    unread_signals: Limit = Limit(
        "UNREAD_SIGNALS", 10_000, "Signals that an actor has yet to be shown"
    )
    reactions: Limit = Limit("REACTIONS", 1_000, "Reactions of a trial in memory")
    reaction_bytes: Limit = Limit("REACTION_BYTES", 8 * _MIB, "Size of those reactions")
    ended_trials: Limit = Limit(
        "ENDED_TRIALS", 10_000, "Ended trials whose results a server remembers"
    )
    recent_trials: Limit = Limit(
        "RECENT_TRIALS", 100, "Ended trials whose state and reactions it keeps"
    )

    @classmethod
    def read(cls, variables: Mapping[str, str]) -> "Limits":
        """The defaults, with what the variables set. Raises `UsageError` for a bad value."""
        changed = {
            limit.name.lower(): limit.set_to(text, limit.variable)
            for limit in DEFAULT_LIMITS
            if (text := variables.get(limit.variable, "").strip())
        }
        return cls(**changed) if changed else DEFAULT_LIMITS

    def __iter__(self) -> Iterator[Limit]:
        return iter(vars(self).values())

    def too_large(self, what: str, size: int) -> UsageError:
        """The error for a payload that is over `message_bytes`."""
        return UsageError(
            f"{what} takes {size:,} bytes, over the limit of {self.message_bytes}. "
            "Send less, or raise the limit in every process."
        )


DEFAULT_LIMITS = Limits()

# These cannot be set: nothing is refused at them, or a format fixes them.
UNREAD_EVENTS = 1_000
"""Beyond this backlog, a participant's trial waits for it before the next tick."""
WARNINGS_PER_TRIAL = 20
PART_CHARACTERS = 100
MAX_SEED = 2**63 - 1
SECONDS_TO_HEAR = 10.0
"""How long `publish` waits for a peer. A later one still hears before its next observation."""
