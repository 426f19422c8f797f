"""The YAML reader. It builds nodes from parser events, so limits apply before aliases expand."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from trialyard._base.errors import Problem, ProjectError
from trialyard._base.limits import Limits
from trialyard._base.text import UNDECODABLE, decode_text
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList, shown
from trialyard._config.scalars import guess, quoted

_STANDARD_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", "!!str", "!!binary")
_OTHER_TAGS = ("", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq")
_COLON = re.compile(r"\s*:")
ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u3000\ufeff]")
ODD_SPACE_ADVICE = "this line has a no-break or invisible space. Type a plain one."
FENCE_ADVICE = "this line is a Markdown code fence. Remove it."


def read_yaml_file(path: Path, report: ProblemList, limits: Limits) -> Node:
    """Parse a file. Raise `ProjectError` if it is unreadable, and report lesser mistakes."""
    name = shown(path)
    try:
        with path.open("rb") as file:
            data = file.read(limits.yaml_bytes.value + 1)
    except OSError as error:
        raise _refusal(name, f"cannot be read: {error.strerror}.") from None
    if len(data) > limits.yaml_bytes.value:
        raise _refusal(name, f"is over the size limit for YAML, {limits.yaml_bytes}.")
    try:
        text = decode_text(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _refusal(f"{name}:{line}", UNDECODABLE) from None
    return read_yaml(text, lambda line: f"{name}:{line + 1}", report, limits)


def read_yaml(text: str, locate: Callable[[int], str], report: ProblemList, limits: Limits) -> Node:
    """Parse YAML text. `locate` turns a line's index into the place that messages quote."""
    try:
        return _NodeBuilder(text, locate, report, limits).document()
    except MarkedYAMLError as error:
        line, message = _explain(error, text.split("\n"))
    except ReaderError as error:
        line = text.count("\n", 0, error.position)
        message = f"YAML cannot hold the character U+{error.character:04X}. Save the file as UTF-8."
    except (AssertionError, OverflowError, ValueError) as error:
        # The parser raises these for a %YAML version or a \U escape that does not exist.
        line, message = 0, f"this is not valid YAML: {error}."
    raise _refusal(locate(line), message)


def _refusal(where: str, message: str) -> ProjectError:
    return ProjectError([Problem(where, message)])


def _explain(error: MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
    line = min(marks[0] if marks else 0, len(lines) - 1)
    if lines[line].lstrip().startswith("```"):
        return line, FENCE_ADVICE
    for suspect in (line, max(line - 1, 0)):
        if "\t" in lines[suspect]:
            return suspect, "this line has a tab, where YAML needs spaces. Replace it."
        if ODD_SPACE.search(lines[suspect]):
            return suspect, ODD_SPACE_ADVICE
    context = f", {error.context} from line {marks[-1] + 1}" if error.context and marks else ""
    advice = "Check the indentation, the brackets and the quotes."
    if "mapping values" in str(error.problem):
        advice = 'Check the indentation, and put quotes around text that contains ": ".'
    elif "escape" in str(error.problem):
        advice = "Put text with backslashes in single quotes."
    return line, f"this is not valid YAML: {error.problem}{context}. {advice}"


@dataclass(frozen=True, slots=True)
class _Anchored:
    """An anchored node, and what each alias of it counts against the limits."""

    node: Node
    values: int
    characters: int
    depth: int


class _NodeBuilder:
    """A builder of one document's nodes, which counts its values, text and depth."""

    def __init__(
        self, text: str, locate: Callable[[int], str], report: ProblemList, limits: Limits
    ) -> None:
        self._text = text
        self._locate = locate
        self._report = report
        self._limits = limits
        self._events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> Node:
        root = Node(None, self._locate(0))
        for event in self._events:
            if isinstance(event, events.NodeEvent) and (node := self._node(event, 0)).given:
                if root.given:
                    raise _refusal(node.where, 'a second document starts here. Remove the "---".')
                root = node
        return root

    def _node(self, event: Any, depth: int) -> Node:
        where = self._locate(event.start_mark.line)
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, where, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._spend(where, 1, len(getattr(event, "value", "")), depth)
        tag = str(event.tag or "").replace(_STANDARD_TAG, "!!")
        if tag not in _TEXT_TAGS + _OTHER_TAGS:
            self._report.add(where, f"{quoted(tag)} is read as a YAML tag. Put text in quotes.")
        if isinstance(event, events.MappingStartEvent):
            node = Node(self._mapping(depth + 1, flow=bool(event.flow_style)), where)
        elif isinstance(event, events.SequenceStartEvent):
            node = Node([self._node(item, depth + 1) for item in self._children()], where)
        elif tag in _TEXT_TAGS or (event.style and not tag):
            node = Node(event.value, where)
        else:
            node = Node(guess(event.value), where, event.value)
            if ODD_SPACE.search(event.value.partition(":")[2][:1]):
                self._report.add(where, ODD_SPACE_ADVICE)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(
                node, self._values - values, self._characters - characters, self._deepest - depth
            )
        self._deepest = max(self._deepest, deepest)
        return node

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int, *, flow: bool) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for event in self._children():
            key, value = self._node(event, depth), self._node(next(self._events), depth)
            name = key.value if key.unquoted is None else key.unquoted
            if key.unquoted == "<<":
                for source in value.value if isinstance(value.value, list) else [value]:
                    merged = self._report.entries(source, "<<") | merged
            elif not isinstance(name, str):
                self._report.add(key.where, "a key must be text. Put text with braces in quotes.")
            elif key.unquoted and ODD_SPACE.search(name):
                self._report.add(key.where, ODD_SPACE_ADVICE)
            elif flow and not _COLON.match(self._text, event.end_mark.index):
                self._report.add(
                    key.where,
                    f"{quoted(name)} stands alone where KEY: VALUE is due. Put a space after a "
                    "colon, quotes around text with a comma, and a point in decimals.",
                )
            elif name in own:
                first = own[name].where
                self._report.add(key.where, f"duplicate key {quoted(name)}, first at {first}.")
            else:
                own[name] = replace(value, where=key.where)
        return merged | own

    def _alias(self, anchor: str, where: str, depth: int) -> Node:
        if anchor not in self._anchors:
            message = f'"*{anchor}" is an alias with no finished "&{anchor}" before it.'
            raise _refusal(where, f"{message} If it is text, put it in quotes.")
        target = self._anchors[anchor]
        self._spend(where, target.values, target.characters, depth + target.depth)
        return target.node

    def _spend(self, where: str, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > self._limits.nesting.value:
            raise _refusal(
                where, f"the YAML is nested past the limit of {self._limits.nesting} levels."
            )
        expanded = "with its aliases expanded, the YAML is over the limit of"
        if self._values > self._limits.yaml_values.value:
            raise _refusal(where, f"{expanded} {self._limits.yaml_values} values.")
        if self._characters > self._limits.yaml_text_bytes.value:
            raise _refusal(where, f"{expanded} {self._limits.yaml_text_bytes} of text.")
