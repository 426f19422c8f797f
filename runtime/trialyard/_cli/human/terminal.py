"""Line-based prompts at the terminal that do not block the event loop."""

import asyncio
import os
import sys
import threading
from contextlib import suppress

from trialyard._cli import output

_LONGEST_LINE = 2**20


class Terminal:
    """Standard input and output, with at most one open prompt."""

    def __init__(self, *, on_stderr: bool) -> None:
        self._stream = sys.stderr if on_stderr else sys.stdout
        self._prompt = ""
        self._unread = b""
        self._reading: asyncio.Future[bytes] | None = None
        self._echoes = os.isatty(0) and self._stream.isatty()

    def tell(self, text: str = "", colour: str | None = None) -> None:
        """Print a text, and repeat any open prompt below it."""
        self._write("\n" if self._prompt else "")
        output.write(self._stream, text, colour)
        self._write(self._prompt)

    def withdraw(self) -> None:
        """End the line of an open prompt, and forget the prompt."""
        self._write("\n" if self._prompt else "")
        self._prompt = ""

    async def ask(self, prompt: str) -> str:
        """Show a prompt, and return the next line of input. Raises `EOFError`."""
        self._prompt = " ".join(prompt.split()) + " "
        self._write(self._prompt)
        try:
            line = await self._line()
            self._prompt = ""
        finally:
            self.withdraw()
        self._write("" if self._echoes else f"{line}\n")
        return line

    async def _line(self) -> str:
        while b"\n" not in self._unread and len(self._unread) < _LONGEST_LINE:
            self._reading = self._reading or _read_stdin()
            data = await asyncio.shield(self._reading)  # a read outlives a cancelled prompt
            self._reading = None
            if not (data or self._unread):
                raise EOFError
            self._unread += data or b"\n"
        line, _, self._unread = self._unread.partition(b"\n")
        encoding = sys.stdin.encoding if sys.stdin else "utf-8"
        return line.decode(encoding, "replace").removeprefix("\ufeff").strip()

    def _write(self, text: str) -> None:
        self._stream.write(output.escaped(text))
        self._stream.flush()


def _read_stdin() -> asyncio.Future[bytes]:
    """Read on a daemon thread, bypassing Python's buffer, so that it cannot delay the exit."""
    loop = asyncio.get_running_loop()
    result: asyncio.Future[bytes] = loop.create_future()

    def read() -> None:
        data = b""
        with suppress(OSError):
            data = os.read(0, 65_536) if sys.stdin else b""
        with suppress(RuntimeError):  # the loop is closed
            loop.call_soon_threadsafe(result.set_result, data)

    threading.Thread(target=read, name="stdin", daemon=True).start()
    return result
