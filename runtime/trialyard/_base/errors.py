"""The exceptions that users see. An exception's type says whose mistake it was."""

import difflib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import index
from typing import Any

from trialyard._base.secrets.values import without_secrets


class TrialyardError(Exception):
    """Base of every error that trialyard raises on purpose."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(without_secrets(arg) if type(arg) is str else arg for arg in args))


class UsageError(TrialyardError):
    """A call or command that cannot work as written."""


class Draining(UsageError):
    """A refusal to start a trial, from an orchestrator that is stopping."""


class NoRoom(UsageError):
    """A refusal because the orchestrator is at its limit of trials. A retry may work."""


class PeerError(TrialyardError):
    """Another process could not be reached, refused a request or broke the protocol."""


class StoreError(TrialyardError):
    """The store could not be written or read, as when the disk is full."""


@dataclass(frozen=True, slots=True)
class Problem:
    """One mistake in a project. `where` is `FILE:LINE`, or the flag that carried the mistake."""

    where: str
    message: str
    label: str = field(default="", repr=False)
    """The value that the message is about, as in `config.walls[2]`, if it is about one."""

    def __str__(self) -> str:
        return without_secrets(f"{self.where}: {self.message}" if self.where else self.message)


class ProjectError(UsageError):
    """Every mistake that was found in a project."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(tuple(problems))
        self.problems = tuple(problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def forked(what: str) -> UsageError:
    """Return the error for using, in a forked child, something that its parent opened."""
    return UsageError(
        f"This process was forked from one that had opened {what}, and would hang if it went on. "
        'Start it by spawning, as with multiprocessing.get_context("spawn"), or fork earlier.'
    )


def whole_number(value: Any, what: str, least: int = 0) -> int:
    """The value as an `int`, if it is Python's or an array library's, and from `least` up."""
    with suppress(TypeError):
        if not isinstance(value, bool) and (number := index(value)) >= least:
            return number
    raise UsageError(f"{what} is a whole number from {least} up, not {value!r:.80}.")


def suggest(wrong: object, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest known word, or else lists them."""
    words = {word.casefold(): word for word in known}
    if close := difflib.get_close_matches(str(wrong).casefold(), words, n=1):
        return f'Did you mean "{words[close[0]]}"?'
    if not words:
        return "There are none to choose from."
    listed = list(words.values())
    more = f", and {len(listed) - 20:,} more" if listed[20:] else ""
    return f"Choose from: {', '.join(listed[:20])}{more}."
