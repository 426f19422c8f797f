"""Options that several commands share."""

import os
from collections.abc import Callable
from functools import partial
from math import isnan
from pathlib import Path
from typing import Any, TypeVar

import click

from trialyard._base.limits import DEFAULT_LIMITS, Limit
from trialyard._base.locations import default_store
from trialyard._base.settings import (
    CERT_VARIABLE,
    HOST_VARIABLE,
    INSECURE_VARIABLE,
    KEY_VARIABLE,
    LIVENESS_SECONDS,
    LIVENESS_VARIABLE,
    Settings,
)
from trialyard._cli import output
from trialyard._cli.project_option import project_path

DEFAULT_PORT = 9000
PORT = click.IntRange(0, 65535)

GRACE_SECONDS = 10.0

_GRACE = "trialyard.grace"
_FLAGS = "trialyard.flags"
_SETTINGS = "trialyard.settings"
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _reserve_stdout(context: click.Context, _: object, wanted: bool) -> bool:
    if wanted and not context.resilient_parsing:
        output.reserve_stdout()
    return wanted


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_reserve_stdout, help="Print only JSON on stdout."
)


store_option = click.option(
    "--store",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The file of records.  [default: the project's .trialyard/trials.db]",
)


orchestrator_option = click.option(
    "--orchestrator",
    "url",
    default=f"grpc://127.0.0.1:{DEFAULT_PORT}",
    show_default=True,
    metavar="URL",
    help="The one to ask.",
)


tick_interval_option = click.option(
    "--tick-interval",
    metavar="SECONDS",
    help='Run on the clock. "manual" opens a tick only when asked, and 0 as fast as possible.',
)


ignore_option = click.option(
    "--ignore",
    multiple=True,
    metavar="PATH",
    help="Leave this field out of the comparison, as in info.episode.t. Repeatable.",
)


settings_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a parameter, as in environment.config.size=6. Repeatable.",
)


def recording_options(function: _Function) -> _Function:
    no_record = click.option("--no-record", is_flag=True, help="Keep no record.")
    return store_option(no_record(function))


def store_path(store: Path | None) -> Path:
    """Return the file that `--store` names, or else the project's."""
    return default_store(project_path()) if store is None else store


def adapter_options(function: _Function) -> _Function:
    """Add `--arg` and `--isolation`."""
    args = click.option(
        "--arg",
        "args",
        multiple=True,
        metavar="KEY=VALUE",
        help="An argument for an adapter's constructor. Repeatable.",
    )
    isolation = click.option(
        "--isolation",
        type=click.Choice(["thread", "process"], case_sensitive=False),
        help="Where each of an adapter's instances runs.  [default: thread]",
    )
    return args(isolation(function))


def command_settings() -> Settings:
    """Return the command's settings: environment variables, overridden by their flags."""
    meta = click.get_current_context().meta
    if _SETTINGS not in meta:
        meta[_SETTINGS] = Settings.read({**os.environ, **meta.get(_FLAGS, {})})
    read: Settings = meta[_SETTINGS]
    return read


def variable_option(
    flag: str,
    variable: str,
    help: str,
    check: Callable[[str], object] = str,
    **details: Any,
) -> Callable[[_Function], _Function]:
    """Make a flag that overrides an environment variable in `command_settings()`."""

    def note(context: click.Context, _: object, value: str | bool | None) -> None:
        if value not in (None, False):
            check(str(value))
            context.meta.setdefault(_FLAGS, {})[variable] = str(value)

    return click.option(flag, expose_value=False, callback=note, help=help, **details)


def admission_options(function: _Function) -> _Function:
    def add(function: _Function, flag: str, limit: Limit, help: str) -> _Function:
        help = f"{help}  [default: {limit.variable}, or {limit.value}]"
        check = partial(limit.set_to, source=flag)
        return variable_option(flag, limit.variable, help, check, metavar="N")(function)

    waiting, trials = DEFAULT_LIMITS.waiting, DEFAULT_LIMITS.trials
    function = add(function, "--max-waiting", waiting, "How many more may wait for a place.")
    return add(function, "--max-trials", trials, "How many trials play at once.")


def binding_options(function: _Function) -> _Function:
    for flag, variable, help in (
        ("--tls-key", KEY_VARIABLE, "Its PEM key."),
        ("--tls-cert", CERT_VARIABLE, "Serve over TLS, with this PEM certificate chain."),
    ):
        help = f"{help}  [default: {variable}]"
        function = variable_option(flag, variable, help, metavar="FILE")(function)
    help = "Let others in without a token."
    function = variable_option("--insecure", INSECURE_VARIABLE, help, is_flag=True)(function)
    help = (
        "Where to listen. Beyond loopback it needs TRIALYARD_TOKEN or --insecure.  "
        "[default: TRIALYARD_HOST, or 127.0.0.1]"
    )
    return variable_option("--host", HOST_VARIABLE, help, metavar="ADDRESS")(function)


def liveness_option(function: _Function) -> _Function:
    return variable_option(
        "--liveness",
        LIVENESS_VARIABLE,
        "A frozen or cut-off peer is noticed within this time.  "
        f"[default: {LIVENESS_VARIABLE}, or {LIVENESS_SECONDS:g}]",
        metavar="SECONDS",
    )(function)


def _save_grace(context: click.Context, _: object, seconds: float) -> None:
    if isnan(seconds):
        raise click.BadParameter("it is not a number of seconds.")
    context.meta[_GRACE] = seconds


def fault_options(function: _Function) -> _Function:
    """Add `--grace` and `--liveness`."""
    grace = click.option(
        "--grace",
        type=click.FloatRange(0, 86_400),
        default=GRACE_SECONDS,
        envvar="TRIALYARD_GRACE",
        metavar="SECONDS",
        expose_value=False,
        callback=_save_grace,
        help="How long trials may go on after SIGTERM.  "
        f"[default: TRIALYARD_GRACE, or {GRACE_SECONDS:g}]",
    )
    return grace(liveness_option(function))


def grace_seconds() -> float:
    """The value of `--grace`, or its default in a command that has no such flag."""
    return float(click.get_current_context().meta.get(_GRACE, GRACE_SECONDS))


metrics_option = click.option(
    "--metrics-port", type=PORT, metavar="N", help="Serve Prometheus metrics here."
)
