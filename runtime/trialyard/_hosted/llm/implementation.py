"""The implementation `llm:MODEL`."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from trialyard._base.errors import UsageError
from trialyard._base.extras import require
from trialyard._base.faults import Fault, KnownFault
from trialyard._hosted.llm.overrides import UNREAD_CONFIG, settings_of_seat
from trialyard._hosted.llm.settings import ModelSettings
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.catalog import Implementation
from trialyard._sessions.internals import init_of

if TYPE_CHECKING:
    from trialyard._hosted.llm.server import ModelServer


def model_actor(
    name: str, settings: ModelSettings, classes: tuple[str, ...] = ()
) -> Implementation:
    """Return the implementation that plays with this model. It needs the `llm` extra."""
    require("llm", "openai")
    model = _ModelActor(settings)
    return Implementation(
        name=name,
        run=model.play,
        classes=classes,
        config_space=UNREAD_CONFIG,
        costly=True,
        close=model.close,
    )


class _ModelActor:
    """One model as an actor. Its seats on one event loop share a client and its limits."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._servers: dict[asyncio.AbstractEventLoop, ModelServer] = {}
        self._playing: dict[ActorSession, ModelServer] = {}

    async def play(self, session: ActorSession) -> None:
        init, loop = init_of(session), asyncio.get_running_loop()
        config_type = next(iter(init.types), "")
        try:
            settings, warnings = settings_of_seat(self._settings, init.config, config_type)
        except UsageError as error:
            raise KnownFault(Fault("code", str(error))) from None
        if loop not in self._servers:  # the client takes a second to import
            await asyncio.to_thread(import_module, "trialyard._hosted.llm.seat")
        from trialyard._hosted.llm.seat import ModelSeat
        from trialyard._hosted.llm.server import ModelServer

        if loop not in self._servers:
            try:
                self._servers[loop] = ModelServer(self._settings)
            except UsageError as error:
                raise KnownFault(Fault("connection", str(error))) from None
        server = self._playing[session] = self._servers[loop]
        try:
            await ModelSeat(session, settings, server).play(warnings)
        except UsageError as error:
            raise KnownFault(Fault("code", str(error))) from None
        finally:
            del self._playing[session]

    async def close(self) -> None:
        """Close this loop's client, unless another host's seats still use it."""
        loop = asyncio.get_running_loop()
        server = self._servers.get(loop)
        if server and server not in list(self._playing.values()):
            await self._servers.pop(loop).close()
