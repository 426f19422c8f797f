"""The step API as an ASGI app, and its clients. This needs the `web` extra."""

from trialyard._base.extras import require
from trialyard._web.defaults import MODULES

require("web", *MODULES)

from trialyard._web.app import create_app
from trialyard._web.clients.async_client import AsyncClient, AsyncEpisode, Refused, Step
from trialyard._web.clients.client import Client, Episode

__all__ = ["AsyncClient", "AsyncEpisode", "Client", "Episode", "Refused", "Step", "create_app"]
