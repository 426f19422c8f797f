"""The errors that users see. Their type tells whose mistake it was."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


class TrialyardError(Exception):
    """Base of every error that trialyard raises on purpose."""


class UsageError(TrialyardError):
    """A call or command that cannot work as written."""


class PeerError(TrialyardError):
    """Another process could not be reached, refused a request or broke the protocol."""


class StoreError(TrialyardError):
    """The store could not be written or read, as when the disk is full."""


@dataclass(frozen=True, slots=True)
class Problem:
    """One mistake in a project. `where` is `FILE:LINE`, or the flag that carried the mistake."""

    where: str
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class ProjectError(UsageError):
    """Every mistake that was found in a project."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(tuple(problems))
        self.problems = tuple(problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def suggest(wrong: object, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or else lists them."""
    words = {word.casefold(): word for word in known}
    if close := difflib.get_close_matches(str(wrong).casefold(), words, n=1):
        return f'Did you mean "{words[close[0]]}"?'
    if not words:
        return "There are none to choose from."
    listed = list(words.values())
    return f"Choose from: {', '.join(listed[:20])}{', ...' if len(listed) > 20 else ''}."
