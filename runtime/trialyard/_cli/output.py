"""How commands print. Text from users and peers is never read as markup or escape codes."""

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

_saved_stdout: TextIO | None = None


class _PipeWriter(io.FileIO):
    """A file that discards writes once its pipe is broken, so that no `print` fails a trial."""

    is_broken = False

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            self.is_broken = True
            return len(data)


def _reopened(stream: TextIO, descriptor: int) -> TextIO:
    buffer = io.BufferedWriter(_PipeWriter(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)


def prepare_streams() -> None:
    """Make stdout and stderr tolerate broken pipes, and characters that they cannot encode."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__"):
            if stream.isatty():
                stream.reconfigure(errors="backslashreplace")
            else:
                setattr(sys, name, _reopened(stream, stream.fileno()))


def reserve_stdout() -> None:
    """Keep stdout for results. User code, C code and child processes print to stderr instead."""
    global _saved_stdout
    _saved_stdout = _reopened(sys.stdout, os.dup(1))
    os.dup2(2, 1)
    sys.stdout = sys.stderr


def reader_left() -> bool:
    """Return whether the program that reads stdout has closed the pipe, as `head` does."""
    raw = getattr((_saved_stdout or sys.stdout).buffer, "raw", None)
    return isinstance(raw, _PipeWriter) and raw.is_broken


def escaped(text: str) -> str:
    """Escape every control character except tabs and line ends."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str = "", colour: str | None = None) -> None:
    """Print a result, on stdout."""
    write(_saved_stdout or sys.stdout, text, colour)


def note(text: str = "", colour: str | None = None) -> None:
    """Print anything else, on stderr."""
    write(sys.stderr, text, colour)


def write(stream: TextIO, text: str, colour: str | None) -> None:
    text = escaped(text)
    if colour and stream.isatty() and not os.environ.get("NO_COLOR"):
        text = click.style(text, fg=colour)
    stream.write(f"{text}\n")
    stream.flush()


def say_json(document: object) -> None:
    """Print a document as one line of JSON. Infinity and NaN become null."""
    say(_json(document))


def say_json_stream(head: dict[str, Any], key: str, items: Iterable[object]) -> None:
    """Print `head` as `say_json` does, with `items` streamed as a list under `key`."""
    stream = _saved_stdout or sys.stdout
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
    """Print a table. A column whose heading starts with `>` is aligned to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        side: Any = "right" if heading.startswith(">") else "left"
        table.add_column(heading.removeprefix(">"), justify=side, overflow="fold")
    for row in rows:
        cells = [Text(" ".join(escaped(cell).split())) for cell in row]
        for heading, cell in zip(headings, cells, strict=True):
            if heading == "Outcome":
                cell.stylize(OUTCOME_COLOURS.get(cell.plain, ""))
        table.add_row(*cells)
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
    with console.capture() as capture:
        console.print(table)
    sys.stdout.writelines(f"{line.rstrip()}\n" for line in capture.get().splitlines())
    sys.stdout.flush()
