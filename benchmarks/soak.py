"""Plays recorded trials while their services are killed, stopped and frozen, and checks the books.

It exits with status 1 unless every promise under "Soak" in docs/reference/reliability.md holds.
Linux only.
"""

import argparse
import asyncio
import gc
import json
import os
import random
import shutil
import signal
import socket
import struct
import sys
import tempfile
from collections import Counter
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from time import monotonic

import httpx
from harness import DUEL, TRIALYARD

import trialyard
from trialyard.records import Store

LIVENESS = 4.5
WAVE = 50
WAVES_AT_ONCE = 3
SECONDS_UNTIL_HUNG = 90
FAULTS = ["kill", "freeze", "terminate", "hiccup"]
"""A hiccup is a freeze too short to be noticed, so it excuses no failure."""
PADDING = 200_000
"""Bytes in each observation of one trial, whose download is then too large for socket buffers."""
SECONDS_TO_LET_GO = 10
ALLOWED_GROWTH = {"MB": 12, "tasks": 2, "threads": 4, "files": 4}


class Service:
    """A `trialyard serve` that comes back on the same port."""

    def __init__(self, *arguments: str) -> None:
        self._arguments = arguments
        self._holder = socket.socket()  # bound but not listening, so nothing else gets the port
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._holder.bind(("127.0.0.1", 0))
        self._port = self._holder.getsockname()[1]
        self.url = f"grpc://127.0.0.1:{self._port}"
        self.outages: list[list[float]] = []

    async def start(self) -> None:
        flags = f"--port={self._port}", "--grace=0.1", "--log-level=warning"
        command = [*TRIALYARD, "serve", *self._arguments, *flags]
        self.process = await asyncio.create_subprocess_exec(
            *command, cwd=DUEL, stdout=asyncio.subprocess.PIPE
        )
        if not await self.process.stdout.readline():
            raise SystemExit(f"The service at {self.url} did not start.")

    async def close(self) -> None:
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()
        self._holder.close()

    async def suffer(self, fault: str) -> None:
        outage = [monotonic(), float("inf")]
        if fault != "hiccup":
            self.outages.append(outage)
        if fault in ("freeze", "hiccup"):
            self.process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(LIVENESS if fault == "freeze" else LIVENESS / 15)
            if (status := self.process.returncode) is not None:
                raise SystemExit(f"The service at {self.url} died while frozen, with {status}.")
            self.process.send_signal(signal.SIGCONT)
        else:
            self.process.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGTERM)
            if await self.process.wait() and fault == "terminate":
                raise SystemExit(f"SIGTERM gave the exit status {self.process.returncode}.")
            await self.start()
        outage[1] = monotonic()

    def was_down(self, began: float, ended: float) -> bool:
        return any(began <= back and down <= ended for down, back in self.outages)


class Viewer:
    """A `trialyard web` on the soak's store, and callers that leave in mid-download."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self.abandoned = 0

    async def start(self) -> None:
        flags = f"--store={self._store}", "--host=127.0.0.1", "--port=0", "--log-level=warning"
        self.process = await asyncio.create_subprocess_exec(
            *TRIALYARD, "web", *flags, cwd=DUEL, stdout=asyncio.subprocess.PIPE
        )
        if not (line := await self.process.stdout.readline()):
            raise SystemExit("The web server did not start.")
        self._url = httpx.URL(line.decode().split()[-1])

    async def close(self) -> None:
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()

    async def read(self, path: str) -> dict:
        async with httpx.AsyncClient(trust_env=False, timeout=SECONDS_UNTIL_HUNG) as http:
            return (await http.get(self._url.join(path))).raise_for_status().json()

    async def abandon(self, path: str, after_bytes: int, reset: bool) -> None:
        """Leave after so much of the answer, with an orderly close or with a reset."""
        reader, writer = await self._ask(path)
        if after_bytes and not (await reader.readexactly(after_bytes)).startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"The web server refused {path}.")
        await asyncio.sleep(0.05)  # for the server to fill the buffers, and wait for room
        if reset:
            at_once = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
        writer.close()
        await writer.wait_closed()
        self.abandoned += 1

    async def _ask(self, path: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, writer = await asyncio.open_connection(self._url.host, self._url.port)
        writer.write(f"GET {path} HTTP/1.1\r\nHost: {self._url.netloc.decode()}\r\n\r\n".encode())
        return reader, writer

    def connections(self) -> int:
        """Count its sockets and its connections to the store, each of which opens the WAL.

        The store's other descriptors say nothing: they are kept for the next connection.
        """
        count = 0
        for descriptor in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                target = os.readlink(descriptor)
                count += target.startswith("socket:") or target.endswith("-wal")
        return count


class Soak:
    def __init__(self, store: Path, trials: int, seed: int) -> None:
        self.store = store
        self.yard = trialyard.Orchestrator(DUEL, store=store)
        self.copies = 0
        self.viewer = Viewer(store)
        self.steady, self.environment = Service("player"), Service("duel")
        self.batched, self.cogment = Service("player"), Service("player", "--protocol=cogment")
        self.outcomes: list[str | None] = [None] * (trials + 1)
        """By seed. The last is the large trial."""
        self.faults: Counter[str] = Counter()
        self.problems: list[str] = []
        self.ticks = 0
        self.longest = 0.0
        self._rng = random.Random(seed)
        self._first_fault = self._rng.randrange(len(FAULTS))

    async def play_large_trial(self) -> None:
        """Play it in another process, so that it does not count in this one's size."""
        seed = len(self.outcomes) - 1
        config = f"--set=environment.config={{ticks: {length_of(seed)}, padding: {PADDING}}}"
        report = await self._command("run", f"--project={DUEL}", f"--seed={seed}", config)
        (self.large,) = report["trials"]
        self.outcomes[seed] = self.large["outcome"]
        self.ticks += self.large["ticks"]

    async def wave(self, first: int) -> None:
        """Fifty trials. The long one sees to it that a fault finds a trial in mid-play."""
        long_rival = self.cogment if first % (7 * WAVE) == 0 else self.batched
        try:
            async with asyncio.timeout(SECONDS_UNTIL_HUNG), asyncio.TaskGroup() as runs:
                runs.create_task(self._play(first, 1, long_rival))
                runs.create_task(self._play(first + 1, 3, self.cogment))
                runs.create_task(self._play(first + 4, WAVE - 4, self.batched))
        except TimeoutError:
            self.problems.append(f"A trial hung, in the wave that starts at the seed {first}.")

    async def _play(self, seed: int, trials: int, rival: Service) -> None:
        began = monotonic()
        async for result in self.yard.run(
            trials=trials,
            parallel=trials,
            seed=seed,
            settings={"environment.config.ticks": length_of(seed)},
            environment=f"duel@{self.environment.url}",
            actors={"ana": f"player@{self.steady.url}", "bo": f"player@{rival.url}"},
        ):
            self._check(result, rival, began)

    def _check(self, result: trialyard.TrialResult, rival: Service, began: float) -> None:
        seed, ticks = result.seed, length_of(result.seed)
        ended = monotonic()
        self.outcomes[seed] = result.outcome
        self.ticks += result.ticks
        self.longest = max(self.longest, ended - began)
        if error := result.error:
            host = {"ana": self.steady, "bo": rival, "env": self.environment}.get(error.participant)
            if not (error.kind == "connection" and host and host.was_down(began, ended)):
                self.problems.append(f"No fault explains trial {seed}: {error}")
        elif result.outcome != "finished" or result.returns != {"ana": ticks, "bo": ticks}:
            self.problems.append(f"Trial {seed} is {result.outcome}, with {result.returns}.")

    async def round(self, waves: range, seconds: float) -> None:
        """Spread these waves over the time, under faults, and wait for all."""
        began, room = monotonic(), asyncio.Semaphore(WAVES_AT_ONCE)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._inject_faults(seconds))
            tasks.create_task(self._copy_store(after=seconds / 2))
            tasks.create_task(self._abandon_downloads(after=seconds / 3))
            for count, number in enumerate(waves, 1):
                await asyncio.sleep(began + seconds * count / len(waves) - monotonic())
                await room.acquire()
                wave = tasks.create_task(self.wave(number * WAVE))
                wave.add_done_callback(lambda _: room.release())

    async def _inject_faults(self, seconds: float) -> None:
        """Every fault is over before the last trials of its round, which must then reconnect."""
        until = monotonic() + seconds
        while True:
            fault = FAULTS[(self._first_fault + self.faults.total()) % len(FAULTS)]
            victim = self._rng.choice([self.environment, self.batched, self.cogment])
            calm = self._rng.uniform(0.2, seconds / 4)
            if monotonic() + calm + (LIVENESS if fault == "freeze" else 1) + 0.5 > until:
                return
            await asyncio.sleep(calm)
            self.faults[fault] += 1
            await victim.suffer(fault)

    async def _copy_store(self, after: float) -> None:
        """Copy the store's files in this process, then the store itself in another."""
        await asyncio.sleep(after)
        reported = self.outcomes.copy()
        with tempfile.TemporaryDirectory() as folder:
            with suppress(shutil.Error):  # a file may go while it is being copied
                await asyncio.to_thread(shutil.copytree, self.store.parent, Path(folder, "files"))
            copy = Path(folder, "copy.db")
            await self._command("trials", "copy", str(copy))
            if await asyncio.to_thread(missing_from, copy, reported):
                self.problems.append("A copy lacks trials that had been reported.")
        listed = await self._command("trials", "list", "--outcome=interrupted")
        if listed["trials"]:
            self.problems.append("Another process took live trials for interrupted.")
        self.copies += 1

    async def _abandon_downloads(self, after: float) -> None:
        """Leave every kind of read unfinished. The server must let go, and still answer in full."""
        await asyncio.sleep(after)
        viewer, large = self.viewer, f"/api/trials/{self.large['id']}"
        recent = f"/api/trials/{(await viewer.read('/api/trials?limit=1'))['trials'][0]['id']}"
        before = viewer.connections()
        cuts = [(large, 0), (large, 100), (large, 2**20), (f"{large}/ticks", 100), (recent, 100)]
        cuts += [(f"{large}/{part}", 0) for part in ("returns", "state", "reactions")]
        cuts += [("/api/trials", 0), (f"{recent}/ticks?from=100&wait=60", 0)]
        for reset in (False, True):
            await asyncio.gather(*(viewer.abandon(path, size, reset) for path, size in cuts))
        deadline = monotonic() + SECONDS_TO_LET_GO
        while (kept := viewer.connections() - before) > 0 and monotonic() < deadline:
            await asyncio.sleep(0.1)
        if kept > 0:
            self.problems.append(f"Abandoned downloads left {kept} connections open.")
        shown = await viewer.read(recent)
        if shown["outcome"] == "finished" and len(shown["history"]) != length_of(shown["seed"]) + 1:
            self.problems.append(f"The download of trial {shown['seed']} lacks ticks.")

    async def _command(self, *arguments: str) -> dict:
        process = await asyncio.create_subprocess_exec(
            *TRIALYARD,
            *arguments,
            f"--store={self.store}",
            "--json",
            stdout=asyncio.subprocess.PIPE,
        )
        answer, _ = await process.communicate()
        if process.returncode:
            raise SystemExit(f"{arguments} gave the exit status {process.returncode}.")
        return json.loads(answer)

    async def measure(self) -> dict[tuple[str, str], float]:
        await asyncio.sleep(0.3)  # for streams to close
        gc.collect()
        figures = {("orchestrator", "tasks"): float(len(asyncio.all_tasks()))}
        for name, pid in (("orchestrator", os.getpid()), ("service", self.steady.process.pid)):
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            figures[name, "MB"] = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
            figures[name, "threads"] = len(os.listdir(f"/proc/{pid}/task"))
            figures[name, "files"] = len(os.listdir(f"/proc/{pid}/fd"))
        return figures

    def check_store(self, path: Path) -> None:
        with Store(path) as store:
            records = list(store.trials())
        stored = Counter((each.seed, each.outcome) for each in records)
        if stored != Counter(enumerate(self.outcomes)):
            self.problems.append("The store does not hold each trial once, with its outcome.")
        for each in records:
            if each.outcome == "finished" and set(each.returns.values()) != {length_of(each.seed)}:
                self.problems.append(f"Trial {each.seed} is stored with {each.returns}.")


def missing_from(path: Path, outcomes: list[str | None]) -> int:
    """Count the reported trials that a store lacks, or has with another outcome."""
    with Store(path) as store:
        found = sum(outcomes[each.seed] == each.outcome for each in store.trials())
    return len(outcomes) - outcomes.count(None) - found


def length_of(seed: int) -> int:
    """In ticks. It is also the return."""
    return 45 if seed % WAVE == 0 else 6


async def soak(trials: int, seconds: float, rounds: int, seed: int, store: Path) -> list[str]:
    samples, count = [], -(-trials // WAVE)
    trials = count * WAVE
    async with AsyncExitStack() as stack:
        test = Soak(store, trials, seed)
        for service in (test.steady, test.environment, test.batched, test.cogment):
            await service.start()
            stack.push_async_callback(service.close)
        await stack.enter_async_context(test.yard)
        await test.play_large_trial()
        await test.viewer.start()
        stack.push_async_callback(test.viewer.close)
        began = monotonic()
        for done in range(1, rounds + 1):
            waves = range(count * (done - 1) // rounds, count * done // rounds)
            await test.round(waves, seconds / rounds)
            samples.append(await test.measure())
            own = [f"{n:.0f} {unit}" for (who, unit), n in samples[-1].items() if who != "service"]
            print(f"{monotonic() - began:5.0f} s {waves.stop * WAVE:9,} trials  {', '.join(own)}")
        elapsed = monotonic() - began
    test.check_store(store)

    print(f"\n{trials + 1:,} trials, {test.ticks:,} ticks in {elapsed:.0f} s, with seed {seed}")
    print("Faults:  ", ", ".join(f"{n} {fault}" for fault, n in sorted(test.faults.items())))
    print("Outcomes:", ", ".join(f"{n:,} {name}" for name, n in Counter(test.outcomes).items()))
    print(f"Copies of the live store: {test.copies}. Abandoned downloads: {test.viewer.abandoned}")
    print(f"Longest trial: {test.longest:.1f} s. Store: {store.stat().st_size / 2**20:.0f} MB\n")
    print(f"{'':22}{'After warm-up':>14}{'At the end':>12}")
    for (who, unit), warm in samples[max(rounds // 5 - 1, 0)].items():
        last = samples[-1][who, unit]
        print(f"{f'{who} {unit}':22}{warm:14.0f}{last:12.0f}")
        if last > warm + ALLOWED_GROWTH[unit]:
            test.problems.append(f"The {who} grew from {warm:.0f} to {last:.0f} {unit}.")
    if "failed" not in test.outcomes:
        test.problems.append("No fault hit a trial, so this shows nothing. Run it for longer.")
    return test.problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=600, help="the least that it takes")
    parser.add_argument("--rounds", type=int, default=10, help="it measures after each")
    parser.add_argument("--seed", type=int, default=0, help="of the faults")
    os.environ["TRIALYARD_LIVENESS"] = str(LIVENESS)
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        problems = asyncio.run(soak(**vars(parser.parse_args()), store=Path(folder, "soak.db")))
    print("", *problems[:20], f"Problems: {len(problems):,}", sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
