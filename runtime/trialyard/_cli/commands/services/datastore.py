"""`trialyard services trial_datastore`: records the trials that are logged to it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

import click

from trialyard._base.errors import ProjectError, UsageError
from trialyard._base.locations import find_spec_file
from trialyard._cli.commands.services.flags import flag, service_flags
from trialyard._cli.commands.services.serving import run_service
from trialyard._cli.logs import log
from trialyard._cli.options import command_settings
from trialyard._cli.project_option import project_path
from trialyard._links.grpc.server import Server
from trialyard._project.cogment_files import SpecTypes, read_spec_types
from trialyard._rpc.datastore.services import serving_datastore
from trialyard._rpc.datastore.specs import NO_PROJECT, UNTYPED
from trialyard._rpc.datastore.temporary import temporary_store

_PREFIX = "COGMENT_TRIAL_DATASTORE_"
_BARE_FILE = ".cogment/trial_datastore.db"
_MOST_BYTES = 2**30


@click.command("trial_datastore")
@flag(
    "file_storage",
    f"{_PREFIX}FILE_STORAGE_PATH",
    is_flag=False,
    flag_value=_BARE_FILE,
    metavar="[FILE]",
    help=f"Keep trials in this store, and not in a temporary one. Bare, it is {_BARE_FILE}.",
)
@flag(
    "memory_storage_max_samples_size",
    f"{_PREFIX}MEMORY_STORAGE_MAX_SAMPLE_SIZE",
    type=click.IntRange(min=1),
    metavar="BYTES",
    help="Past this, a temporary store drops its least recently used trials.  [default: 1 GiB]",
)
@service_flags(_PREFIX, 9003)
def command(file_storage: str | None, memory_storage_max_samples_size: int | None) -> None:
    """Record logged trials, and stream their samples."""
    if file_storage and memory_storage_max_samples_size:
        raise UsageError(
            "--memory_storage_max_samples_size bounds a temporary store, and --file_storage keeps "
            "every trial. Give only one of them."
        )
    most_bytes = None if file_storage else memory_storage_max_samples_size or _MOST_BYTES
    project, limits = project_path(), command_settings().limits

    @asynccontextmanager
    async def service(server: Server, stopping: asyncio.Event) -> AsyncIterator[None]:
        types = _types(project)
        with nullcontext(Path(file_storage)) if file_storage else temporary_store() as path:
            async with serving_datastore(server, stopping, path, types, limits, most_bytes):
                until = "" if file_storage else ", which is deleted when this service stops"
                log.info("Trials are recorded in %s%s.", path.absolute(), until)
                yield

    run_service(service)


def _types(project: str | None) -> SpecTypes | None:
    """Read a project's types. One that was only found nearby must not keep us from starting."""
    if (spec_file := project or find_spec_file(Path.cwd())) is None:
        log.info(UNTYPED.format(NO_PROJECT))
        return None
    try:
        types = read_spec_types(spec_file)
    except ProjectError as error:
        if project:
            raise
        log.warning("%s\n%s", UNTYPED.format(f"{spec_file} has mistakes"), error)
        return None
    log.info("Payloads have the types that %s declares.", spec_file)
    return types
