"""Options that several commands share."""

import os
from collections.abc import Callable
from functools import partial
from math import isnan
from pathlib import Path
from typing import Any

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
COUNT = click.IntRange(min=1)
PORT_HELP = "The port to listen on. 0 picks a free one."

GRACE_SECONDS = 10.0

_GRACE = "trialyard.grace"
_FLAGS = "trialyard.flags"
_SETTINGS = "trialyard.settings"
Decorator = Callable[[Any], Any]


def combined(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds these options, in this order."""

    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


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
    help="The file of recorded trials and weights.  [default: the project's .trialyard/trials.db]",
)


orchestrator_option = click.option(
    "--orchestrator",
    "url",
    default=f"grpc://127.0.0.1:{DEFAULT_PORT}",
    show_default=True,
    metavar="URL",
    help="The orchestrator to ask.",
)
store_or_orchestrator_options = combined(
    store_option,
    click.option(
        "--orchestrator", "url", metavar="URL", help="Ask this orchestrator, in place of a store."
    ),
)
recording_options = combined(
    store_option, click.option("--no-record", is_flag=True, help="Keep no record of the trials.")
)
max_ticks_option = click.option(
    "--max-ticks",
    type=click.IntRange(min=0),
    metavar="N",
    help="Cut each trial short after N ticks. 0 for no limit.  [default: the scenario's]",
)
public_picture_option = click.option(
    "--public-picture", is_flag=True, help="Show every seat the picture of the whole world."
)


tick_interval_option = click.option(
    "--tick-interval",
    metavar="SECONDS",
    help='The time between ticks. "manual" opens one only when asked, and 0 as fast as possible.',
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
adapter_options = combined(
    click.option(
        "--arg",
        "args",
        multiple=True,
        metavar="KEY=VALUE",
        help="An argument for an adapter's constructor. Repeatable.",
    ),
    click.option(
        "--isolation",
        type=click.Choice(["thread", "process"], case_sensitive=False),
        help="Where each of an adapter's instances runs.  [default: thread]",
    ),
)


def port_option(default: int) -> Decorator:
    return click.option(
        "--port", type=PORT, default=default, show_default=True, metavar="N", help=PORT_HELP
    )


def store_path(store: Path | None) -> Path:
    """Return the file that `--store` names, or else the project's."""
    return default_store(project_path()) if store is None else store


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
) -> Decorator:
    """Make a flag that overrides an environment variable in `command_settings()`."""

    def note(context: click.Context, _: object, value: str | bool | None) -> None:
        if value not in (None, False):
            check(str(value))
            context.meta.setdefault(_FLAGS, {})[variable] = str(value)

    return click.option(flag, expose_value=False, callback=note, help=help, **details)


def _limit_option(flag: str, limit: Limit, help: str) -> Decorator:
    help = f"{help}  [default: {limit.variable}, or {limit.value}]"
    check = partial(limit.set_to, source=flag)
    return variable_option(flag, limit.variable, help, check, metavar="N")


admission_options = combined(
    _limit_option("--max-trials", DEFAULT_LIMITS.trials, "How many trials play at once."),
    _limit_option("--max-waiting", DEFAULT_LIMITS.waiting, "How many more may wait for a place."),
)
binding_options = combined(
    variable_option(
        "--host",
        HOST_VARIABLE,
        "Where to listen. Beyond loopback it needs TRIALYARD_TOKEN or --insecure.  "
        f"[default: {HOST_VARIABLE}, or 127.0.0.1]",
        metavar="ADDRESS",
    ),
    variable_option("--insecure", INSECURE_VARIABLE, "Let others in with no token.", is_flag=True),
    variable_option(
        "--tls-cert",
        CERT_VARIABLE,
        f"Serve over TLS, with this PEM certificate chain.  [default: {CERT_VARIABLE}]",
        metavar="FILE",
    ),
    variable_option(
        "--tls-key", KEY_VARIABLE, f"Its PEM key.  [default: {KEY_VARIABLE}]", metavar="FILE"
    ),
)
liveness_option = variable_option(
    "--liveness",
    LIVENESS_VARIABLE,
    "A frozen or cut-off peer is noticed within this time.  "
    f"[default: {LIVENESS_VARIABLE}, or {LIVENESS_SECONDS:g}]",
    metavar="SECONDS",
)


def _save_grace(context: click.Context, _: object, seconds: float) -> None:
    if isnan(seconds):
        raise click.BadParameter("it is not a number of seconds.")
    context.meta[_GRACE] = seconds


fault_options = combined(
    click.option(
        "--grace",
        type=click.FloatRange(0, 86_400),
        default=GRACE_SECONDS,
        envvar="TRIALYARD_GRACE",
        metavar="SECONDS",
        expose_value=False,
        callback=_save_grace,
        help="How long trials may go on after SIGTERM.  "
        f"[default: TRIALYARD_GRACE, or {GRACE_SECONDS:g}]",
    ),
    liveness_option,
)


def grace_seconds() -> float:
    """The value of `--grace`, or its default in a command that has no such flag."""
    return float(click.get_current_context().meta.get(_GRACE, GRACE_SECONDS))


metrics_option = click.option(
    "--metrics-port", type=PORT, metavar="N", help="Serve Prometheus metrics here."
)
