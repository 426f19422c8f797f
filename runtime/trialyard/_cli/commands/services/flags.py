"""The flags that Cogment's services share, in Cogment's spelling."""

from typing import Any

import click

from trialyard._cli.logs import LEVELS, save_log_format, start_log
from trialyard._cli.options import (
    PORT,
    PORT_HELP,
    Decorator,
    binding_options,
    combined,
    fault_options,
)
from trialyard._cli.registration import cogment_registration_flags


def flag(name: str, *variables: str, **settings: Any) -> Decorator:
    """Make an option that is spelt as Cogment's. Its variable is `COGMENT_NAME`, unless given."""
    names = list(variables or [f"COGMENT_{name.upper()}"])
    flags = [f"--{name}", *([f"--{name}".replace("_", "-")] if name.startswith("log_") else [])]
    return click.option(
        *flags, envvar=names, **{"show_envvar": True, "show_default": True, **settings}
    )


def _boolean(value: object) -> bool:
    return bool(click.BOOL(str(value).strip() or False))  # click 8.1 refuses an empty value


def switch(name: str, *variables: str, default: bool = False, **settings: Any) -> Decorator:
    """Make a boolean option, which may be given bare or as `--name=false`."""
    settings |= {"type": _boolean, "is_flag": False, "flag_value": True, "metavar": "[BOOL]"}
    return flag(name, *variables, default=default, **settings)


def _save(context: click.Context, option: click.Parameter, value: object) -> None:
    context.meta[f"cogment.{option.name}"] = value


SAVED: dict[str, Any] = {"expose_value": False, "callback": _save}
"""The settings of an option that is read with `saved`, and is not passed to its command."""


def saved(name: str) -> Any:
    return click.get_current_context().meta[f"cogment.{name}"]


def _save_format(context: click.Context, option: click.Parameter, value: str) -> None:
    _save(context, option, value)
    save_log_format(context, value, context.command.name)


log_flags = combined(
    flag("log_level", type=click.Choice(list(LEVELS), False), default="info", **SAVED),
    flag(
        "log_format",
        type=click.Choice(["text", "json"], False),
        default="text",
        expose_value=False,
        callback=_save_format,
        is_eager=True,
    ),
    flag("log_file", metavar="FILE", help="Log here, as JSON, in place of stderr.", **SAVED),
)


def start_service_log() -> None:
    """Set up logging as `log_flags` say. JSON lines name the command as their `component`."""
    component = click.get_current_context().command.name
    start_log(saved("log_level"), saved("log_format"), saved("log_file"), component)


def service_flags(prefix: str, port: int, *, registers: bool = True) -> Decorator:
    """Add the flags that `run_service` reads. `prefix` is such as `COGMENT_DIRECTORY_`."""
    listening = {"type": PORT, "default": port, "metavar": "N", "help": PORT_HELP}
    return combined(
        flag("port", f"{prefix}PORT", **listening, **SAVED),
        switch(
            "grpc_reflection", f"{prefix}GRPC_REFLECTION", help="Offer gRPC reflection.", **SAVED
        ),
        *([cogment_registration_flags(prefix)] if registers else []),
        log_flags,
        binding_options,
        fault_options,
    )
