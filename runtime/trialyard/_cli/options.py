"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from trialyard._base.limits import TRIALS, WAITING, Limit
from trialyard._base.locations import default_store
from trialyard._cli import output

DEFAULT_PORT = 9000
PORT = click.IntRange(0, 65535)

_PROJECT = "trialyard.project"
_Function = TypeVar("_Function", bound=Callable[..., Any])


def accept_project(command: click.Command) -> click.Command:
    """Give `--project` to a command and to all those under it."""
    if all(each.name != "project" for each in command.params):
        click.option(
            "--project",
            metavar="DIR",
            expose_value=False,
            callback=_note_project,
            help="The project's folder.  [default: the nearest cogment.yaml upwards]",
        )(command)
    for inner in getattr(command, "commands", {}).values():
        accept_project(inner)
    return command


def project_path() -> str | None:
    return click.get_current_context().meta.get(_PROJECT)


def _note_project(context: click.Context, _: object, path: str | None) -> None:
    if path is not None:
        context.meta[_PROJECT] = path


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


def recording_options(function: _Function) -> _Function:
    no_record = click.option("--no-record", is_flag=True, help="Keep no record.")
    return store_option(no_record(function))


def store_path(store: Path | None) -> Path:
    """The file that `--store` names, or else the project's."""
    return default_store(project_path()) if store is None else store


def recording_path(store: Path | None, no_record: bool) -> Path | None:
    return None if no_record else store_path(store)


def adapter_options(function: _Function) -> _Function:
    """The command gets `args` as pairs, and `isolation`."""

    def pairs(_: object, __: object, texts: tuple[str, ...]) -> tuple[tuple[str, Any], ...]:
        from trialyard._project import parse_setting

        return tuple(parse_setting(text, "--arg") for text in texts)

    args = click.option(
        "--arg",
        "args",
        multiple=True,
        metavar="KEY=VALUE",
        callback=pairs,
        help="An argument for an adapter's constructor. Repeatable.",
    )
    isolation = click.option(
        "--isolation",
        type=click.Choice(["thread", "process"], case_sensitive=False),
        help="Where each of an adapter's instances runs.  [default: thread]",
    )
    return args(isolation(function))


def admission_options(function: _Function) -> _Function:
    def add(function: _Function, flag: str, limit: Limit, help: str) -> _Function:
        def note(_: object, __: object, text: str | None) -> None:
            if text is not None:
                limit.value = limit.parse(text, flag)

        help = f"{help}  [default: {limit.variable}, or {limit.default}]"
        option = click.option(flag, metavar="N", expose_value=False, callback=note, help=help)
        return option(function)

    function = add(function, "--max-waiting", WAITING, "How many more may wait for a place.")
    return add(function, "--max-trials", TRIALS, "How many trials play at once.")


def binding_options(function: _Function) -> _Function:
    host = click.option(
        "--host",
        metavar="ADDRESS",
        help="Where to listen. Beyond loopback it needs TRIALYARD_TOKEN or --insecure.  "
        "[default: TRIALYARD_HOST, or 127.0.0.1]",
    )
    insecure = click.option("--insecure", is_flag=True, help="Let others in without a token.")
    cert: Callable[[_Function], _Function] = _tls_option(
        "cert", "Serve over TLS, with this PEM certificate chain."
    )
    key: Callable[[_Function], _Function] = _tls_option("key", "Its PEM key.")
    return host(insecure(cert(key(function))))


def _tls_option(name: str, meaning: str) -> Callable[[_Function], _Function]:
    variable = f"TRIALYARD_TLS_{name.upper()}"
    return variable_option(f"--tls-{name}", variable, "FILE", meaning)


def variable_option(
    flag: str, variable: str, metavar: str, meaning: str
) -> Callable[[_Function], _Function]:
    """A flag that stands for a variable, which is what every port and channel goes by."""

    def export(_: object, __: object, value: str | None) -> None:
        if value is not None:
            os.environ[variable] = value

    text = f"{meaning}  [default: {variable}]"
    return click.option(flag, metavar=metavar, expose_value=False, callback=export, help=text)


metrics_option = click.option(
    "--metrics-port", type=PORT, metavar="N", help="Serve Prometheus metrics here."
)
