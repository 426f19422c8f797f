"""Starts a step server for a client, as a command or in a container, and stops it again."""

import asyncio
import os
import re
import secrets
import shlex
import signal
import socket
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic

import httpx

from trialyard._base.errors import PeerError, UsageError
from trialyard._base.secrets.redaction import redact
from trialyard._base.settings import CERT_VARIABLE
from trialyard._web.defaults import PORT

Command = str | Sequence[str | os.PathLike[str]]
Folder = str | os.PathLike[str] | None

_ANNOUNCEMENT = re.compile(r"(?:listening|running) on (https?://\S+)\s")
_POLL_SECONDS = 0.05
_SECONDS_TO_STOP = 15.0
_LOG_CHARACTERS = 4_000


class ServerProcess:
    """A server's process. It ends at `stop`, at garbage collection, or when the program exits."""

    def __init__(
        self,
        argv: list[str],
        url: str,
        cwd: Folder,
        variables: Mapping[str, str],
        stop_command: Sequence[str] = (),
    ) -> None:
        """With no `url`, the server must print it. `stop_command` is run before any signal."""
        environment = {**os.environ, **variables}
        self.url = url
        self.token = environment.get("TRIALYARD_TOKEN", "").strip()
        self._command = shlex.join(argv)
        descriptor, name = tempfile.mkstemp(prefix="trialyard-", suffix=".log")
        self._log = Path(name)
        try:
            self._process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=descriptor,
                stderr=descriptor,
                start_new_session=True,
            )
        except OSError as error:
            self._log.unlink()
            raise UsageError(f"Cannot run {argv[0]}: {error.strerror}: {error.filename}") from None
        finally:
            os.close(descriptor)
        self.stop = weakref.finalize(
            self, _stop, self._process, self._log, stop_command, environment
        )

    async def until_healthy(self, seconds: float) -> None:
        """Wait for `/health` to answer. Otherwise stop the server, and raise with its log."""
        try:
            if problem := await self._poll_health(seconds):
                log = self._output()[-_LOG_CHARACTERS:].strip()
                shown = f"Its log:\n{log}" if log else "It printed nothing."
                raise PeerError(redact(f"`{self._command}` {problem} {shown}"))
        except BaseException:
            await asyncio.to_thread(self.stop)
            raise

    async def _poll_health(self, seconds: float) -> str:
        """Return "" once the server is healthy, or else what went wrong."""
        deadline = monotonic() + seconds
        # No secret is sent here. The client verifies the certificate later, and explains a bad one.
        async with httpx.AsyncClient(trust_env=False, timeout=1, verify=False) as http:
            while (status := self._process.poll()) is None:
                if not self.url and (found := _ANNOUNCEMENT.search(self._output())):
                    self.url = found[1].replace("//0.0.0.0:", "//127.0.0.1:")
                with suppress(httpx.TransportError):
                    if self.url and (await http.get(f"{self.url}/health")).is_success:
                        return ""
                if monotonic() > deadline:
                    advice = "" if self.url else " If it prints no address, put {port} in it."
                    return f"was not healthy within {seconds:g} s.{advice}"
                await asyncio.sleep(_POLL_SECONDS)
        return f"exited with status {status} before it was healthy."

    def _output(self) -> str:
        return self._log.read_text(errors="replace")


def launch_command(command: Command, cwd: Folder, env: Mapping[str, str] | None) -> ServerProcess:
    argv = shlex.split(command) if isinstance(command, str) else [*map(str, command)]
    if not argv:
        raise UsageError('The command is empty. Try "trialyard web --port 0".')
    url = ""
    if any("{port}" in word for word in argv):
        port = _free_port()
        argv = [word.replace("{port}", str(port)) for word in argv]
        secure = {**os.environ, **(env or {})}.get(CERT_VARIABLE) or "--tls-cert" in str(argv)
        url = f"{'https' if secure else 'http'}://127.0.0.1:{port}"
    return ServerProcess(argv, url, cwd, env or {})


def launch_container(
    image: str, args: Sequence[str], env: Mapping[str, str] | None
) -> ServerProcess:
    if not image or image.startswith("-"):
        raise UsageError(f"{image!r} is not the name of an image.")
    if isinstance(args, str):
        raise UsageError(f"args is a list of words, not text: write {shlex.split(args)}.")
    port, name = _free_port(), f"trialyard-{secrets.token_hex(6)}"
    # Inside its container the server listens beyond loopback, so it needs a token.
    variables = {"TRIALYARD_TOKEN": secrets.token_urlsafe(), **(env or {})}
    argv = ["docker", "run", "--rm", "--name", name, "-p", f"127.0.0.1:{port}:{PORT}"]
    for variable in variables:  # by name alone, which keeps the values out of the process list
        argv += ["-e", variable]
    url, stop_command = f"http://127.0.0.1:{port}", ["docker", "stop", name]
    return ServerProcess([*argv, image, *args], url, None, variables, stop_command)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _stop(
    process: subprocess.Popen[bytes], log: Path, stop_command: Sequence[str], env: Mapping[str, str]
) -> None:
    if stop_command:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(stop_command, env=env, capture_output=True, timeout=_SECONDS_TO_STOP)
    _signal(process, signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_STOP)
    _signal(process, getattr(signal, "SIGKILL", signal.SIGTERM))
    process.wait()
    log.unlink(missing_ok=True)


def _signal(process: subprocess.Popen[bytes], number: int) -> None:
    """Signal the whole process group, since the command may be a script that started the server."""
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, number)
        else:
            process.terminate()
