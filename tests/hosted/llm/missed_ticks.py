"""Ticks that close when a request arrives, so that no test races against a pace."""

import asyncio
from time import monotonic


def after_its_tick(yard, item):
    """An item of a script: the open tick closes as if its time were up, and then `item` follows."""
    loop = asyncio.get_running_loop()

    async def close_tick():
        [trial] = (each for each in yard._runner.engine.live.values() if not each.ending)
        trial.set_pace(1e-9)
        trial.rules.expire(monotonic())
        trial.set_pace(None)

    def play(request):
        asyncio.run_coroutine_threadsafe(close_tick(), loop).result()
        return item(request) if callable(item) else item

    return play


def hang(request):
    """An item of a script that gives no answer, until the client hangs up."""
    request.rfile.read(1)
