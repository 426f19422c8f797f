"""What the step API needs, and its defaults. Reading this needs none of the `web` extra."""

from trialyard._base import limits

MODULES = ("fastapi", "httpx", "uvicorn", "websockets")
PORT = 8000
MAX_EPISODES = limits.EPISODES.value
IDLE_SECONDS = float(limits.IDLE_SECONDS.value)
