"""What the step API needs, and its defaults. Reading this needs none of the `web` extra."""

MODULES = ("fastapi", "httpx", "uvicorn", "websockets")
PORT = 8000
MAX_EPISODES = 4096
IDLE_SECONDS = 900.0
"""Long enough for a slow model, or for a trainer's update between two batches."""
