"""Runs one of Cogment's standalone services, from listening to draining."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import NoReturn

from trialyard._cli import output
from trialyard._cli.commands.services.flags import saved, start_service_log
from trialyard._cli.logs import as_logged, log
from trialyard._cli.options import command_settings
from trialyard._cli.registration import registrar
from trialyard._cli.shutdown import Shutdown, run_and_exit, until
from trialyard._links.grpc.server import Server
from trialyard._links.self_registration import listings_at

Service = Callable[[Server, asyncio.Event], AbstractAsyncContextManager[object]]
"""Adds its handlers to the server on entry, and is left once the server has stopped.

The event is set by the first signal. Calls that never end by themselves must end then: after
SIGTERM the server waits for all open calls, up to the grace period.
"""


def run_service(service: Service, *, registers: bool = True) -> NoReturn:
    """Serve until a signal, as the command's `service_flags` say, and exit with 0."""
    start_service_log()
    settings, port, reflection = command_settings(), saved("port"), saved("grpc_reflection")
    listed = registrar() if registers else lambda *_: nullcontext()

    async def serve(shutdown: Shutdown) -> int:
        server = Server(settings, reflects=reflection)
        async with service(server, shutdown.requested):
            bound = await server.start(port)
            try:
                async with listed(server, listings_at(server)):
                    output.say(as_logged(f"listening on {server.url}", logging.INFO))
                    log.info("Listening [port:%d]", bound)
                    await shutdown.requested.wait()
                if shutdown.drain_by:
                    await until(shutdown.forced, asyncio.shield(server.stop(shutdown.grace_left)))
            finally:
                await server.stop()
        return 0

    run_and_exit(serve)
