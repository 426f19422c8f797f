"""The log of a command."""

import json
import logging
from datetime import UTC, datetime

from trialyard._cli import output
from trialyard._core.errors import UsageError

log = logging.getLogger("trialyard")

LEVELS = {
    "trace": logging.DEBUG,
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "off": logging.CRITICAL + 1,
}
_COLOURS = {logging.WARNING: "yellow", logging.ERROR: "red"}


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        as_json = isinstance(self.formatter, _Json)
        output.note(self.format(record), None if as_json else _COLOURS.get(record.levelno))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "msg": super().format(record)}
        return json.dumps(entry)


def start_log(level: str = "info", style: str = "text", file: str | None = None) -> None:
    """`style` is `text`, `json`, or `bare` for the message alone. A file is always JSON."""
    try:
        handler = logging.FileHandler(file) if file else _Stderr()
    except OSError as error:
        raise UsageError(f"The log file {file} cannot be written: {error.strerror}.") from None
    if file or style == "json":
        handler.setFormatter(_Json())
    elif style == "text":
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%X"))
    log.handlers = [handler]
    log.propagate = False  # user code may set up the root logger
    log.setLevel(LEVELS[level])
