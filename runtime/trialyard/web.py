"""The step API as an ASGI app, and its clients. This needs the `web` extra."""

from trialyard._core.extras import require
from trialyard._web.limits import MODULES

require("web", *MODULES)

from trialyard._web.app import create_app  # noqa: E402
from trialyard._web.async_client import AsyncClient, AsyncEpisode, Refused, Step  # noqa: E402
from trialyard._web.client import Client, Episode  # noqa: E402

__all__ = ["AsyncClient", "AsyncEpisode", "Client", "Episode", "Refused", "Step", "create_app"]
