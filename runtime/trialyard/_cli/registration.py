"""The flags that name a directory, and a server command's registration there."""

from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Any

import click

from trialyard._base.discovery_queries import read_properties
from trialyard._base.errors import UsageError
from trialyard._base.settings import DIRECTORY_TOKEN_VARIABLE, DIRECTORY_VARIABLE, unless_off
from trialyard._cli.options import Decorator, command_settings, variable_option
from trialyard._links.discovery import DirectoryClient
from trialyard._links.grpc.server import Server
from trialyard._links.self_registration import Listing, registered

Registrar = Callable[[Server, Iterable[Listing]], AbstractAsyncContextManager[None]]

_HOST, _PROPERTIES = "registration.host", "registration.properties"
_DIRECTORY_HELP = f"Register at this directory.  [default: {DIRECTORY_VARIABLE}]"


def registration_options(function: Any) -> Any:
    """Add the directory flags of trialyard's own servers."""
    function = _entry_options("--directory-host", "--directory-properties")(function)
    option = variable_option("--directory", DIRECTORY_VARIABLE, _DIRECTORY_HELP, metavar="URL")
    return option(function)


def cogment_registration_flags(prefix: str) -> Decorator:
    """Add Cogment's directory flags. `prefix` is such as `COGMENT_ORCHESTRATOR_`."""

    def add(function: Any) -> Any:
        flags = "--directory_registration_host", "--directory_registration_properties"
        function = _entry_options(*flags, prefix)(function)
        help = f"The partition of its entries.  [default: {DIRECTORY_TOKEN_VARIABLE}]"
        function = variable_option(
            "--directory_authentication_token", DIRECTORY_TOKEN_VARIABLE, help
        )(function)
        return variable_option(
            "--directory_endpoint", DIRECTORY_VARIABLE, _DIRECTORY_HELP, metavar="URL"
        )(function)

    return add


def registrar(enabled: bool = True) -> Registrar:
    """Check the command's directory flags, and return a function that registers a server."""
    settings, meta = command_settings(), click.get_current_context().meta
    directory = DirectoryClient(settings) if settings.directory and enabled else None
    (host, host_flag), (properties, properties_flag) = meta[_HOST], meta[_PROPERTIES]
    if not settings.directory and (flag := host_flag or properties_flag):
        raise UsageError(f"{flag} needs a directory. Name one, or set {DIRECTORY_VARIABLE}.")
    read = read_properties(properties)
    return lambda server, listings: registered(directory, server, listings, host, read)


def _entry_options(host: str, properties: str, prefix: str = "") -> Decorator:
    """Add the host and properties flags. With a `prefix` they have variables, and take "off"."""

    def option(flag: str, key: str, metavar: str, help: str) -> Decorator:
        def save(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
            source = context.get_parameter_source(parameter.name or "")
            value = unless_off(value or "") if prefix else (value or "").strip()
            is_typed = value and source is click.core.ParameterSource.COMMANDLINE
            context.meta[key] = value, flag if is_typed else ""

        variable = prefix + flag.lstrip("-").upper() if prefix else None
        details: dict[str, Any] = {"metavar": metavar, "help": help, "show_envvar": bool(prefix)}
        return click.option(flag, envvar=variable, expose_value=False, callback=save, **details)

    help = "The host that it registers.  [default: --host, or for 0.0.0.0 this machine's name]"
    add_host = option(host, _HOST, "HOST", help)
    add_properties = option(properties, _PROPERTIES, "A=1,B", "Properties to find it by.")
    return lambda function: add_host(add_properties(function))
