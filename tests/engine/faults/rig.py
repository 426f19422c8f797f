"""What the tests of faults share: flags, processes on this project, and a proxy."""

import asyncio
import json
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from processes import started
from waiting import PATIENCE, until

PROJECT = Path(__file__).parent
LINKS = {"batched": [], "cogment": ["--protocol", "cogment"]}


def blame(result):
    assert result.outcome == "failed", result
    return result.error.participant, result.error.kind


def is_whole(result):
    return (result.outcome, result.returns) == ("truncated", {"ana": 3, "bo": 3})


class AsyncCommand:
    """A started command, used like an `asyncio.subprocess.Process`."""

    def __init__(self, command, stdout, stderr):
        self.stdout, self.stderr = stdout, stderr
        self.pid, self._poll = command.pid, command.poll
        self.send_signal = command.send_signal
        self.terminate, self.kill = command.terminate, command.kill

    @property
    def returncode(self):
        return self._poll()

    async def wait(self):
        await until(lambda: self.returncode is not None)
        return self.returncode

    async def communicate(self):
        *outputs, _ = await asyncio.gather(self.stdout.read(), self.stderr.read(), self.wait())
        return outputs


async def _reader(pipe):
    reader = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, pipe)
    return reader


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.store = folder / "trials.db"
        self.liveness = PATIENCE
        self._commands = ExitStack()
        self._processes = []

    async def held(self, *trials):
        await until(lambda: all((self.folder / f"{each.id}.held").exists() for each in trials))

    async def some_held(self, count=1):
        """The ids of the trials that are held, once there are so many."""
        await until(lambda: len(list(self.folder.glob("*.held"))) >= count)
        return [path.stem for path in self.folder.glob("*.held")]

    def free(self, *trials):
        for each in trials:
            (self.folder / f"{getattr(each, 'id', each)}.free").touch()

    async def spawn(self, *words, liveness=None):
        variables = {
            "FLAGS": str(self.folder),
            "TRIALYARD_LIVENESS": str(liveness or self.liveness),
        }
        command = self._commands.enter_context(started(*words, cwd=PROJECT, env=variables))
        process = AsyncCommand(
            command, await _reader(command.stdout), await _reader(command.stderr)
        )
        self._processes.append(process)
        return process

    async def server(self, *words, **options):
        process = await self.spawn(*words, **options)
        line = (await process.stdout.readline()).decode()
        assert line.startswith("listening on"), await process.stderr.read()
        process.url = line.split()[-1]
        return process

    async def service(self, link, *words, port=0, **options):
        return await self.server("serve", "--port", port, *LINKS[link], *words, **options)

    async def close(self):
        for process in self._processes:
            process.kill()
            await process.communicate()
        self._commands.close()


async def on_every_link(scene):
    """At once, since most of a scene's time is spent waiting."""
    async with asyncio.TaskGroup() as tasks:
        for link in LINKS:
            tasks.create_task(scene(link), name=link)


async def report_of(run):
    """The exit status, the trials and the stderr of a `run --json`."""
    stdout, stderr = await run.communicate()
    assert stdout, stderr
    return run.returncode, json.loads(stdout)["trials"], stderr.decode()


class Proxy:
    """Stands before a server on loopback."""

    def __init__(self, url):
        self._port = int(url.rpartition(":")[2])
        self._writers = set()
        self._muted = set()
        self.mutes_new = False

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    def mute(self, new_too):
        """Drop all that the open connections carry, their closing included."""
        self._muted |= self._writers
        self.mutes_new = new_too

    async def relay(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers |= {writer, far_writer}
        if self.mutes_new:
            self._muted |= {writer, far_writer}
        await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                if writer not in self._muted:
                    writer.write(data)
        if writer not in self._muted:
            writer.close()


@asynccontextmanager
async def proxied(url):
    proxy = Proxy(url)
    server = await asyncio.start_server(proxy.relay, "127.0.0.1", 0)
    proxy.url = f"grpc://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield proxy
    finally:
        server.close()
        proxy.cut()
