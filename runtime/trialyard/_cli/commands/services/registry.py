"""`trialyard services model_registry`: Cogment's model registry, on a store's weights."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import click

from trialyard._base.errors import UsageError
from trialyard._base.locations import DEFAULT_STORE
from trialyard._cli.commands.services.flags import flag, service_flags
from trialyard._cli.commands.services.serving import run_service
from trialyard._cli.logs import log
from trialyard._cli.options import command_settings
from trialyard._cli.project_option import refuse_project
from trialyard._links.grpc.server import Server
from trialyard._rpc.registry import CHUNK_BYTES, MOST_UNARCHIVED, RegistryService
from trialyard._store.weights import WeightStore

_PREFIX = "COGMENT_MODEL_REGISTRY_"
_DEFAULT_ARCHIVE = Path(".cogment", "model_registry")


@click.command("model_registry")
@flag(
    "archive_dir",
    f"{_PREFIX}ARCHIVE_DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help=f"The folder of the store, {DEFAULT_STORE.name}. By default {_DEFAULT_ARCHIVE}.",
)
@click.option(
    "--store",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Use this store, in place of the archive's.",
)
@flag(
    "cache_max_items",
    f"{_PREFIX}VERSION_CACHE_MAX_ITEMS",
    type=click.IntRange(min=1),
    default=MOST_UNARCHIVED,
    metavar="N",
    help="How many unarchived versions are kept. The latest of each model always is.",
)
@flag(
    "sent_version_chunk_size",
    f"{_PREFIX}SENT_MODEL_VERSION_DATA_CHUNK_SIZE",
    type=click.IntRange(min=1),
    default=CHUNK_BYTES,
    metavar="BYTES",
    help="The most data in one message of a download.",
)
@service_flags(_PREFIX, 9002)
@refuse_project
def command(
    archive_dir: Path | None, store: Path | None, cache_max_items: int, sent_version_chunk_size: int
) -> None:
    """Serve a store's weights as Cogment's model registry."""
    if store and archive_dir:
        raise UsageError(f"Give --store or --archive_dir ({_PREFIX}ARCHIVE_DIR), not both.")
    path = store.expanduser() if store else _store_in(archive_dir or _DEFAULT_ARCHIVE)
    limits = command_settings().limits

    @asynccontextmanager
    async def registry(server: Server, stopping: asyncio.Event) -> AsyncIterator[None]:
        weights = WeightStore(path, limits)
        try:
            await weights.off_loop(lambda _: None)  # a bad store fails the start, not a call
            log.info("Models are kept in %s.", path)
            sizes = cache_max_items, sent_version_chunk_size
            RegistryService(weights, limits, *sizes, stopping=stopping).register(server)
            yield
        finally:
            await weights.close()

    run_service(registry)


def _store_in(archive: Path) -> Path:
    """Return the archive's store. Cogment has a folder for each model, which we do not read."""
    for file in sorted([*archive.glob("*/*.yaml"), *archive.glob("*/*-v*.data")]):
        if file.stem == file.parent.name or file.stem.startswith(f"{file.parent.name}-v"):
            raise UsageError(
                f"{archive} holds models in Cogment's own format, such as {file}, which trialyard "
                "does not read. Name another --archive_dir, or a --store. To bring a version "
                "along, pass the bytes of its .data file to store_model()."
            )
    return archive / DEFAULT_STORE.name
