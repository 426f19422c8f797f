"""Steps a second of `trialyard web`, against the stock OpenEnv server.

Both host the same class, and both are driven by OpenEnv's own WebSocket client.
"""

import asyncio
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median

from harness import TRIALYARD, Table

HERE = Path(__file__).parent
STEPS = {1: 3_000, 64: 150}
"""For each episode, by how many there are at once."""
HELD = 2_000

OURS = [*TRIALYARD, "web", "openenv:stepping_env:Counter", "--no-record"]
STOCK = [
    sys.executable,
    "-m",
    "uvicorn",
    "--factory",
    "stepping_env:stock_app",
    "--log-level=error",
]


@contextmanager
def server(command: list[str], folder: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {"cwd": folder, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--port", str(port)], **options) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


async def step_rate(url: str, episodes: int, steps: int) -> float:
    """Every episode is open before the clock starts, and each must reach its exact total."""
    from openenv.core.generic_client import GenericEnvClient

    async def play(env: GenericEnvClient) -> None:
        for _ in range(steps):
            result = await env.step({"amount": 1})
        if result.observation["total"] != steps:
            raise SystemExit(f"A benchmark episode went wrong: {result}")

    async with AsyncExitStack() as stack:
        envs = []
        for _ in range(episodes):
            envs.append(await stack.enter_async_context(GenericEnvClient(base_url=url)))
            await envs[-1].reset()
        began = time.perf_counter()
        await asyncio.gather(*map(play, envs))
        return episodes * steps / (time.perf_counter() - began)


def measure(table: Table, repeats: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(max(soft, 2 * HELD), hard), hard))
    with tempfile.TemporaryDirectory() as folder:  # outside any project
        shutil.copy(HERE / "stepping_env.py", folder)
        with server(OURS, folder) as ours, server(STOCK, folder) as stock:
            for episodes, steps in STEPS.items():
                rates: dict[str, list[float]] = {ours: [], stock: []}
                for _ in range(repeats):  # in rounds, so that a busy moment hits both sides
                    for url, measured in rates.items():
                        measured.append(asyncio.run(step_rate(url, episodes, steps)))
                rate, yardstick = median(rates[ours]), median(rates[stock])
                case, label = f"Step API, {episodes} at once", f"OpenEnv: {yardstick:,.0f}/s"
                table.add(case, f"{rate:,.0f} steps/s", label, rate / yardstick, 1)
            rate = asyncio.run(step_rate(ours, HELD, 5))
            print(f"Step API, {HELD:,} episodes held open: all played, at {rate:,.0f} steps/s")
