"""The step API's dependencies and defaults. Importing this needs none of the `web` extra."""

from trialyard._base.limits import DEFAULT_LIMITS

MODULES = ("fastapi", "httpx", "uvicorn", "websockets")
PORT = 8000


class DefaultCount(int):
    """A default that shows its usual value in a signature, and gives way to a variable."""


class DefaultSeconds(float):
    """A default time that shows its usual value in a signature, and gives way to a variable."""


MAX_EPISODES = DefaultCount(DEFAULT_LIMITS.episodes.value)
IDLE_SECONDS = DefaultSeconds(DEFAULT_LIMITS.idle_seconds.value)
