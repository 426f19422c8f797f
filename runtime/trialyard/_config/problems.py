"""`ProblemList`, which collects a configuration's mistakes so that all are reported at once."""

import difflib
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

from trialyard._base.errors import Problem, ProjectError, UsageError, suggest
from trialyard._config import scalars
from trialyard._config.nodes import Node

T = TypeVar("T")


def shown(path: Path | str) -> str:
    """A path for a message: relative to the working directory if that is shorter."""
    try:
        return min(str(path), os.path.relpath(path), key=len)
    except (OSError, ValueError):
        return str(path)


@lru_cache(1024)
def snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", lambda capital: "_" + capital[0].lower(), key)


def without_duplicates(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """A dict of the pairs of a JSON object. Raises `UsageError` for a key that comes twice."""
    entries: dict[str, T] = {}
    for key, value in pairs:
        if key in entries:
            raise UsageError(f"duplicate key {scalars.quoted(key)}. Keep one of the two.")
        entries[key] = value
    return entries


def relocated(error: ProjectError, places: Mapping[str, str]) -> ProjectError:
    """The same mistakes, blamed on the flags that the user gave and not on those they stand for."""
    problems = (replace(each, where=places.get(each.where, each.where)) for each in error.problems)
    return ProjectError(list(dict.fromkeys(problems)))


class ProblemList:
    """The mistakes found so far, with methods that read nodes and add to them."""

    def __init__(self) -> None:
        # A dict drops duplicates: a scenario repeats the mistakes of the one that it extends.
        self._problems: dict[Problem, None] = {}

    def __len__(self) -> int:
        return len(self._problems)

    def __iter__(self) -> Iterator[Problem]:
        return iter(self._problems)

    def add(self, where: str, message: str) -> None:
        self.extend([Problem(where, message)])

    def add_about(self, node: Node, label: str, complaint: str) -> None:
        """Add a problem with one value. Its message is the quoted label, then the complaint."""
        self.extend([Problem(node.where, f'"{label}" {complaint}', label)])

    def extend(self, problems: Iterable[Problem]) -> None:
        self._problems.update(dict.fromkeys(problems))

    def unknown(self, where: str, kind: str, wrong: str, known: Iterable[str]) -> None:
        """Report a name that is not known, and suggest the nearest that is."""
        known = list(known)
        hint = suggest(wrong, known)
        if normalize("NFC", wrong) in {normalize("NFC", each) for each in known if each != wrong}:
            hint = "One looks the same, but its accents are stored differently. Copy it from there."
        self.add(where, f"unknown {kind} {scalars.quoted(wrong)}. {hint}")

    def raise_any(self) -> None:
        """Raise a `ProjectError` with all mistakes, by file and line, if there are any."""
        if self._problems:
            raise ProjectError(sorted(self._problems, key=_file_and_line))

    def read(self, node: Node, label: str, reader: Callable[[Node], T], default: T) -> T:
        """Read a node with `reader`. Return `default` if it is absent, or wrong and reported."""
        if not node.given:
            return default
        try:
            return reader(node)
        except scalars.Misfit as misfit:
            self.add_about(node, label, str(misfit))
            return default

    def get(self, parent: Node, key: str, reader: Callable[[Node], T], default: T) -> T:
        return self.read(parent[key], key, reader, default)

    def entries(self, node: Node, label: str) -> dict[str, Node]:
        return self.read(node, label, _entries, {})

    def items(self, node: Node, label: str) -> list[Node]:
        return self.read(node, label, _items, [])

    def names(self, node: Node, label: str) -> dict[str, Node]:
        """Read a list of names, or one name alone. Return the node of each."""
        items = node.value if isinstance(node.value, list) else [node]
        named = {self.read(item, label, scalars.name, ""): item for item in items}
        return {name: item for name, item in named.items() if name}

    def section(
        self, node: Node, label: str, keys: Collection[str], *, lenient: bool = False
    ) -> Node:
        """Read a mapping with fixed keys, which may be in camelCase, as protobuf's JSON allows.

        `lenient` lets other keys pass, unless they look like a misspelling.
        """
        known: dict[str, Node] = {}
        for written, entry in self.entries(node, label).items():
            key = snake_case(written)
            if key in known and node.inherited.isdisjoint(_spellings(node, key)):
                self.add(entry.where, f'"{key}" is written twice. Remove one.')
            if key in keys:
                known[key] = entry
            elif not lenient or _resembles(key, keys):
                self.unknown(entry.where, "key", written, keys)
        return Node(known, node.where, inherited=frozenset(map(snake_case, node.inherited)))

    def require(self, parent: Node, key: str, owner: str) -> Node:
        if not parent[key].given:
            self.add(parent.where, f'{owner} has no "{key}".')
        return parent[key]


def _spellings(node: Node, key: str) -> list[str]:
    return [written for written in node.value if snake_case(written) == key]


def _resembles(key: str, keys: Collection[str]) -> bool:
    return bool(difflib.get_close_matches(key.lower(), keys, cutoff=0.8))


def _entries(node: Node) -> dict[str, Node]:
    if not isinstance(node.value, dict):
        raise scalars.expected("a mapping of KEY: VALUE", node)
    return node.value


def _items(node: Node) -> list[Node]:
    if not isinstance(node.value, list):
        raise scalars.expected("a list", node)
    return node.value


def _file_and_line(problem: Problem) -> tuple[str, int]:
    place = re.fullmatch(r"(.*):([0-9]+)", problem.where)
    return (place[1], int(place[2])) if place else (problem.where, 0)
