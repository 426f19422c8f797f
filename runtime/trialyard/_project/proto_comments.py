"""The comments of a proto file, from the source info that protoc gives."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto

_BLOCKS = ("message_type", "nested_type", "enum_type", "oneof_decl")
_DECLARATIONS = (*_BLOCKS, "field", "value")
_AFTER_BLOCK = re.compile(rb"[\s;]*(?://(.*\n)|/\*(.*?)\*/)")
_MARKERS = re.compile(r"^(?:/+|!|\*+)<?(?=\s|$)|(?<=\s)\*+\Z", re.MULTILINE)


def comments_of(file: FileDescriptorProto, source: bytes) -> dict[str, str]:
    """The text above and beside each message, field, oneof, enum and enum value, by full name."""
    locations = {tuple(each.path): each for each in file.source_code_info.location}
    lines = source.split(b"\n")
    comments = {}
    for name, path, is_block in _declarations(file, file.package, ()):
        if location := locations.get(path):
            parts = [location.leading_comments, location.trailing_comments]
            if is_block:
                parts.append(_after_block(location.span, lines))
            if text := "\n".join(filter(None, map(_text, parts))):
                comments[name] = text
    return comments


def _declarations(
    parent: Any, scope: str, path: tuple[int, ...]
) -> Iterator[tuple[str, tuple[int, ...], bool]]:
    """Each declaration's full name, its path in the source info, and whether it has braces."""
    for part, children in parent.ListFields():
        if part.name in _DECLARATIONS:
            for index, child in enumerate(children):
                name, place = f"{scope}.{child.name}".lstrip("."), (*path, part.number, index)
                yield name, place, part.name in _BLOCKS
                yield from _declarations(child, name, place)


def _after_block(span: Any, lines: list[bytes]) -> str:
    """The comment in `message Pass {}  // Do nothing.`, which protoc gives to no declaration."""
    if len(span) != 3:  # it takes more than one line
        return ""
    line, _, end = span
    found = _AFTER_BLOCK.match(lines[line].expandtabs(8) + b"\n", end)  # protoc's columns
    return (found[1] or found[2]).decode() if found else ""


def _text(comment: str) -> str:
    """Without its indentation, or what is left of markers such as `/**` and `///`."""
    lines = [line.rstrip() for line in _MARKERS.sub("", comment).splitlines()]
    return textwrap.dedent("\n".join(lines)).strip()
