"""The options `--grace` and `--liveness`, for the commands that run trials or serve them."""

from collections.abc import Callable
from math import isnan
from typing import Any, TypeVar

import click

from trialyard._cli.options import liveness_option
from trialyard._cli.shutdown import GRACE_KEY, GRACE_SECONDS

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _save_grace(context: click.Context, _: object, seconds: float) -> None:
    if isnan(seconds):
        raise click.BadParameter("it is not a number of seconds.")
    context.meta[GRACE_KEY] = seconds


def fault_options(function: _Function) -> _Function:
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
