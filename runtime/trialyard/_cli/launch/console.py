"""What a launch prints: its scripts' lines and its own notes, all on stderr."""

import time
from contextlib import suppress

from trialyard._base.secrets.redaction import redact
from trialyard._cli import output

_LONGEST_LINE = 2**20


class LaunchConsole:
    """Prints less with each `-q`: no starts and stops, then no notes, then no prefixes."""

    def __init__(self, quietness: int) -> None:
        self._quietness = quietness

    def line(self, stream: str, label: str, text: str) -> None:
        self._print(f"[{stream}] [{label}]", text)

    def progress(self, label: str, text: str) -> None:
        if self._quietness < 1:
            self._print(f"[launch] [{label}]", redact(text))

    def note(self, text: str) -> None:
        if self._quietness < 2:
            self._print("[launch]", redact(text), "yellow")

    def failure(self, text: str) -> None:
        self._print("[launch]", redact(text), "red")

    def _print(self, prefix: str, text: str, colour: str | None = None) -> None:
        if self._quietness < 3:
            text = f"{time.strftime('%X')} {prefix} {text}"
        with suppress(OSError):  # the terminal has gone, and the scripts must still be stopped
            output.note(text, colour)


class LineSplitter:
    """Cuts a stream into lines, at LF, CRLF or the CR of a progress bar."""

    def __init__(self) -> None:
        self._rest = b""
        self._after_cr = False

    def feed(self, data: bytes) -> list[str]:
        """Return the lines that are now complete. No data stands for the end of the stream."""
        fresh = data.removeprefix(b"\n") if self._after_cr else data
        self._after_cr = data.endswith(b"\r")
        lines = (self._rest + fresh).splitlines()
        is_open = fresh and not fresh.endswith((b"\n", b"\r")) and len(lines[-1]) < _LONGEST_LINE
        self._rest = lines.pop() if is_open else b""
        return [line.decode(errors="backslashreplace") for line in lines]
