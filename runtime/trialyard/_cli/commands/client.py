"""`trialyard client`: a stand-in for Cogment's own command, which edits and reads a directory."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from trialyard._base.discovery_queries import PATHS, DiscoveryQuery, read_properties
from trialyard._base.errors import PeerError, UsageError
from trialyard._base.settings import DIRECTORY_TOKEN_VARIABLE, DIRECTORY_VARIABLE
from trialyard._cli import output
from trialyard._cli.commands.services.flags import switch
from trialyard._cli.options import PORT, command_settings
from trialyard._cli.project_option import refuse_project
from trialyard._links.discovery import DirectoryClient, DirectoryDown, Receipt, request_for, url_of
from trialyard._wire import directory_pb2 as wire

T = TypeVar("T")

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)(ms|s|m|h)")
_SECONDS_TO_RETRY = 0.1
_SECONDS_BEFORE_NOTICE = 2.0
_SECONDS_TO_BE_LISTED = 5.0
_KIND = click.Choice(list(PATHS), case_sensitive=False)
_ID = click.IntRange(0, 2**64 - 1)
_SHARED = {
    "timeout": ("COGMENT_CLIENT_TIMEOUT", "30s", "How long to wait for the directory."),
    "directory_endpoint": (DIRECTORY_VARIABLE, "grpc://localhost:9005", "The directory's URL."),
    "directory_authentication_token": (DIRECTORY_TOKEN_VARIABLE, "", "The entries' partition."),
    "console_output": ("COGMENT_CLIENT_CONSOLE_OUTPUT", "text", "Only text is offered."),
}
_FORMER_NAMES = {
    "directory_endpoint": "--endpoint",
    "directory_authentication_token": "--auth_token",
}


def _shared_flags(function: Any) -> Any:
    """Add the flags that may stand before or after any word of the command. None is --project."""

    def save(context: click.Context, option: click.Parameter, value: str | None) -> None:
        is_typed = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_typed or option.name not in context.meta:
            context.meta[option.name or ""] = value

    function = refuse_project(function)
    for name, (variable, default, help) in reversed(_SHARED.items()):
        former = [_FORMER_NAMES[name]] if name in _FORMER_NAMES else []
        function = click.option(
            f"--{name}",
            *former,
            envvar=variable,
            default=default,
            help=help,
            show_envvar=True,
            show_default=True,
            expose_value=False,
            callback=save,
        )(function)
    return function


class _ClientGroup(click.Group):
    """A group that refuses Cogment's datastore commands by name."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in ("trial_datastore", "datastore"):
            raise UsageError(
                "trialyard has no `client trial_datastore`. Use `trialyard trials` and "
                "`trialyard export` on the datastore's file."
            )
        return super().get_command(ctx, cmd_name)


@click.group("client", cls=_ClientGroup)
@_shared_flags
def command() -> None:
    """Edit and read a directory of services, with the flags of `cogment client`."""


@command.group("directory")
@_shared_flags
def _directory() -> None:
    """Add, find and remove a directory's entries."""


@_directory.command("register")
@click.option("--host", required=True, help="Where the service is.")
@click.option("--port", type=PORT, default=0, metavar="N", help="Needed with the protocol grpc.")
@click.option("--type", "kind", type=_KIND, required=True, help="The kind of service.")
@click.option("--properties", default="", metavar="A=1,B", help="What it is found by.")
@click.option("--protocol", type=click.Choice(["grpc", "cogment"], False), default="grpc")
@switch("ssl_required", "COGMENT_CLIENT_SSL_REQUIRED", help="It speaks TLS.")
@switch("permanent", "COGMENT_CLIENT_PERMANENT", help="Never check it, and replace its matches.")
@_shared_flags
def _register(
    host: str,
    port: int,
    kind: str,
    properties: str,
    protocol: str,
    ssl_required: bool,
    permanent: bool,
) -> None:
    """Add an entry, and print its id and secret."""
    request = request_for(PATHS[kind], host, port, ssl_required, read_properties(properties))
    request.permanent = permanent
    if protocol == "cogment":
        if ssl_required or port:
            raise UsageError("--protocol=cogment takes neither --port nor --ssl_required.")
        request.endpoint.protocol = wire.ServiceEndpoint.COGMENT

    async def register(directory: DirectoryClient) -> tuple[DirectoryClient, Receipt]:
        return directory, await directory.register(request)

    directory, (number, secret) = _call(register)
    output.say(f"Service ID [{number}] \tSecret [{secret}]")
    if not asyncio.run(_may_be_listed(directory, number)):
        output.note(
            f"The directory cannot reach a service of type {kind} at {url_of(request.endpoint)}. "
            "The entry is hidden until it passes a health check, and deleted if it keeps failing. "
            "Start the service, or add --permanent.",
            "yellow",
        )


async def _may_be_listed(directory: DirectoryClient, number: int) -> bool:
    """A directory with a registration lag takes its time to say no, so silence counts as that."""
    try:
        async with asyncio.timeout(_SECONDS_TO_BE_LISTED):
            return bool(await directory.inquire(DiscoveryQuery(service_id=number)))
    except TimeoutError:
        return False
    except PeerError:  # the entry was made, and the command has succeeded
        return True


@_directory.command("deregister")
@click.option("--service_id", type=_ID, required=True, metavar="N", help="The entry's id.")
@click.option("--secret", required=True, help="As `register` printed it.")
@_shared_flags
def _deregister(service_id: int, secret: str) -> None:
    """Remove an entry."""
    _call(lambda directory: directory.deregister((service_id, secret)))


@_directory.command("inquire")
@click.option("--service_id", type=_ID, metavar="N", help="Only the entry with this id.")
@click.option("--type", "kind", type=_KIND, help="Only this kind of service.")
@click.option("--properties", default="", metavar="A=1,B", help="Only entries with all of these.")
@_shared_flags
def _inquire(service_id: int | None, kind: str | None, properties: str) -> None:
    """List the healthy entries that match, the newest first."""
    if service_id is not None and (kind or properties):
        raise UsageError("Give --service_id alone, or else --type and --properties.")
    wanted = tuple(read_properties(properties).items())
    query = DiscoveryQuery(PATHS.get(kind or ""), wanted, service_id)
    entries = _call(partial(DirectoryClient.inquire, query=query))
    output.say(f"[{len(entries)}] Services found")
    for entry in entries:
        url = url_of(entry.endpoint)
        is_secure = entry.endpoint.protocol == entry.endpoint.GRPC_SSL
        kinds = {kind.value: path for path, kind in PATHS.items()}
        output.say(f"Service ID [{entry.service_id}]")
        output.say(f"\tEndpoint [{url}] SSL required [{str(is_secure).lower()}]")
        output.say(f"\tType [{kinds.get(entry.details.type, entry.details.type)}]")
        output.say(f"\tPermanent [{str(entry.permanent).lower()}]")
        for name, value in sorted(entry.details.properties.items()):
            output.say(f"\t[{name}] = [{value}]".replace("\n", "\\n"))


@_directory.command("WaitForReady")
@_shared_flags
def _wait_for_ready() -> None:
    """Return once the directory answers."""
    _call(lambda _: asyncio.sleep(0))


def _call(call: Callable[[DirectoryClient], Awaitable[T]]) -> T:
    """Wait for the directory, and then make one call, all within the timeout."""
    flags = click.get_current_context().meta
    if flags["console_output"].lower() != "text":
        raise UsageError("`client directory` prints only text. Go without --console_output.")
    seconds = _seconds(flags["timeout"])
    settings = replace(
        command_settings(),
        directory=flags["directory_endpoint"],
        directory_token=flags["directory_authentication_token"],
    )
    directory = DirectoryClient(settings)

    async def when_ready() -> T:
        problem = ""
        waiting = f"Waiting up to {seconds:g} s for the directory at {directory.url} to answer."
        notice = asyncio.get_running_loop().call_later(_SECONDS_BEFORE_NOTICE, output.note, waiting)
        try:
            async with asyncio.timeout(seconds):
                while True:
                    try:
                        await directory.ping()
                    except DirectoryDown as error:
                        problem = str(error)
                        await asyncio.sleep(_SECONDS_TO_RETRY)
                    else:
                        problem = ""
                        notice.cancel()
                        return await call(directory)
        except TimeoutError:
            late = f"The directory at {directory.url} did not answer within {seconds:g} s."
            raise PeerError(problem or late) from None

    return asyncio.run(when_ready())


def _seconds(duration: str) -> float:
    parts = _DURATION.findall(duration)
    seconds = sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
    if not seconds or _DURATION.sub("", duration).strip():
        raise UsageError(f'--timeout is a time, such as 30s, 500ms or 1m30s, not "{duration}".')
    return seconds
