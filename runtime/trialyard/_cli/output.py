"""All that a command prints. Text from users and peers is never read as markup or escape codes."""

import io
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

import click

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNLIMITED_WIDTH = 100_000
INTERRUPTED = 130
"""The exit status of a command that Ctrl-C cut short."""
OUTCOME_COLOURS = {"finished": "green", "stopped": "yellow", "failed": "red", "interrupted": "red"}

_reserved: TextIO | None = None


class _Outlet(io.FileIO):
    """Drops what is written once its reader has left, so that no `print` fails a trial."""

    abandoned = False

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            self.abandoned = True
            return len(data)


def _reopened(stream: TextIO, descriptor: int) -> TextIO:
    buffer = io.BufferedWriter(_Outlet(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__"):
            if stream.isatty():
                stream.reconfigure(errors="backslashreplace")
            else:
                setattr(sys, name, _reopened(stream, stream.fileno()))


def reserve_stdout() -> None:
    """From now on, what user code prints goes to stderr, also from C and from child processes."""
    global _reserved
    _reserved = _reopened(sys.stdout, os.dup(1))
    os.dup2(2, 1)
    sys.stdout = sys.stderr


def reader_left() -> bool:
    raw = getattr((_reserved or sys.stdout).buffer, "raw", None)
    return isinstance(raw, _Outlet) and raw.abandoned


def plain(text: str) -> str:
    """With every control character but tabs and line ends spelled out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str = "", colour: str | None = None) -> None:
    """Print a result, on stdout."""
    write(_reserved or sys.stdout, text, colour)


def note(text: str = "", colour: str | None = None) -> None:
    """Print anything else, on stderr."""
    write(sys.stderr, text, colour)


def write(stream: TextIO, text: str, colour: str | None) -> None:
    text = plain(text)
    if colour and stream.isatty() and not os.environ.get("NO_COLOR"):
        text = click.style(text, fg=colour)
    stream.write(f"{text}\n")
    stream.flush()


def say_json(document: object) -> None:
    """On one line. JSON has no infinity or NaN, so those become null."""
    say(_json(document))


def say_json_stream(head: dict[str, Any], key: str, items: Iterable[object]) -> None:
    """As `say_json`, with one more key whose list is never held in memory."""
    stream = _reserved or sys.stdout
    opening, separator = _json(head | {key: []}).removesuffix("]}"), ""
    for item in items:
        stream.write(f"{opening}{separator}{_json(item)}")
        opening, separator = "", ", "
        if reader_left():
            return
    say(f"{opening}]}}")


def _json(document: object) -> str:
    try:
        return json.dumps(document, allow_nan=False)
    except ValueError:
        return json.dumps(_finite(document))


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def say_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A heading that starts with `>` is that of a column of numbers."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        side: Any = "right" if heading.startswith(">") else "left"
        table.add_column(heading.removeprefix(">"), justify=side, overflow="fold")
    for row in rows:
        cells = [Text(" ".join(plain(cell).split())) for cell in row]
        for heading, cell in zip(headings, cells, strict=True):
            if heading == "Outcome":
                cell.stylize(OUTCOME_COLOURS.get(cell.plain, ""))
        table.add_row(*cells)
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
    with console.capture() as capture:
        console.print(table)
    sys.stdout.writelines(f"{line.rstrip()}\n" for line in capture.get().splitlines())
    sys.stdout.flush()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
