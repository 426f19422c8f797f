"""Waits and deadlines that hold on a loaded machine, where any process may stop for two seconds."""

import asyncio

PATIENCE = 60
"""Seconds after which what must happen is taken never to."""
DEADLINE = 4
"""Seconds for a `response_timeout` that a stuck call must miss, and every other call meet."""
LIVENESS = 7
"""Seconds for a test that waits for a silent peer to be given up. A ping gets a third of them."""


async def until(condition):
    """Return the condition's first true value. It is for what has no event to wait on."""
    async with asyncio.timeout(PATIENCE):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found
