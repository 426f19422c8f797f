"""Logging for commands: text or JSON lines, with secrets redacted."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

import click

from trialyard._base.errors import UsageError
from trialyard._base.secrets.redaction import redact
from trialyard._cli import output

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
_FIELDS = ("trial", "participant", "tick", "kind", "outcome", "seed")
"""The keys of a record's `extra` that a JSON line includes."""
_LIBRARIES = ("asyncio", "grpc", "uvicorn", "websockets", "py.warnings")
_JSON_FORMATTER = "trialyard.json_formatter"


class _StderrHandler(logging.Handler):
    """Prints records on stderr, with text coloured by level."""

    def emit(self, record: logging.LogRecord) -> None:
        as_json = isinstance(self.formatter, _JsonFormatter)
        output.note(self.format(record), None if as_json else _COLOURS.get(record.levelno))


class _RedactingFormatter(logging.Formatter):
    """Formats the message alone, with secrets redacted."""

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class _TextFormatter(_RedactingFormatter):
    """Formats a record for people: its time, its level and its message."""

    def format(self, record: logging.LogRecord) -> str:
        """Indent every line but the first, so that no message can forge a log entry."""
        lines = output.escaped(super().format(record)).splitlines()
        return f"{self.formatTime(record, '%X')} {record.levelname} " + "\n    ".join(lines)


class _JsonFormatter(_RedactingFormatter):
    """Formats a record as one line of JSON."""

    def __init__(self, component: str | None) -> None:
        super().__init__()
        self._always = {"component": component} if component else {}

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "msg": super().format(record)}
        for name in _FIELDS:
            if (value := getattr(record, name, None)) is not None:
                entry[name] = redact(value) if isinstance(value, str) else value
        return json.dumps(entry | self._always, default=str)


def start_log(
    level: str = "info", style: str = "text", file: str | None = None, component: str | None = None
) -> None:
    """Set up logging. `style` is `text`, `json`, or `bare` for the message alone.

    A file always gets JSON. Each line of JSON names the `component`, if there is one.
    """
    try:
        handler = logging.FileHandler(file) if file else _StderrHandler()
    except OSError as error:
        raise UsageError(f"The log file {file} cannot be written: {error.strerror}.") from None
    if file or style == "json":
        handler.setFormatter(_JsonFormatter(component))
    else:
        handler.setFormatter(_TextFormatter() if style == "text" else _RedactingFormatter())
    _set_handler(log, handler, LEVELS[level])
    if style != "bare":
        logging.captureWarnings(True)
        for name in _LIBRARIES:  # below warnings they log requests, with their paths and headers
            _set_handler(logging.getLogger(name), handler, max(LEVELS[level], logging.WARNING))


def _set_handler(logger: logging.Logger, handler: logging.Handler, level: int) -> None:
    logger.handlers = [handler]
    logger.propagate = False  # user code may set up the root logger
    logger.setLevel(level)


def save_log_format(context: click.Context, style: str, component: str | None = None) -> None:
    """Note a command's log format as its flags are read, so that `as_logged` knows it early."""
    context.meta[_JSON_FORMATTER] = _JsonFormatter(component) if style == "json" else None


def logs_json() -> bool:
    return click.get_current_context().meta.get(_JSON_FORMATTER) is not None


def as_logged(text: str, level: int) -> str:
    """Return a line that is printed at every log level: as JSON, if the command's log is."""
    formatter = click.get_current_context().meta.get(_JSON_FORMATTER)
    record = logging.LogRecord(log.name, level, "", 0, text, None, None)
    return str(formatter.format(record)) if formatter else redact(text)


def start_server_log() -> None:
    """Set up logging as the flags of `log_options` say."""
    meta = click.get_current_context().meta
    start_log(meta["trialyard.log_level"], meta["trialyard.log_format"])


def log_options(function: Any) -> Any:
    def save(context: click.Context, option: click.Parameter, value: str) -> None:
        context.meta[f"trialyard.{option.name}"] = value
        if option.name == "log_format":
            save_log_format(context, value)

    for name, choices, default in (("format", ["text", "json"], "text"), ("level", LEVELS, "info")):
        variable = f"TRIALYARD_LOG_{name.upper()}"
        function = click.option(
            f"--log-{name}",
            type=click.Choice(list(choices), case_sensitive=False),
            default=default,
            envvar=variable,
            expose_value=False,
            callback=save,
            is_eager=True,
            help=f"[default: {variable}, or {default}]",
        )(function)
    return function
