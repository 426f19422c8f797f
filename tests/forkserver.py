"""Starts trialyard commands by forking a process that has imported the package already.

Imports are most of the cost of a short command. In all else a forked command is an ordinary
process: it has its own arguments, folder, variables, streams and signals, and Python's usual exit.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

FORK_EVENT = "forkserver.fork"
PRELOADED = ["rich.table", "uvloop", "trialyard._web.app", "trialyard._web.server"]


class ForkedCommand:
    """A running command, used like a `subprocess.Popen` whose streams are pipes of text."""

    def __init__(self, arguments, *, cwd, env, stderr=subprocess.PIPE):
        sys.audit(FORK_EVENT, arguments)
        self.args, self.returncode, self.stderr = arguments, None, None
        its_stdin, self.stdin = _pipe()
        self.stdout, its_stdout = _pipe()
        if stderr == subprocess.PIPE:
            self.stderr, its_stderr = _pipe()
        else:
            its_stderr = os.fdopen(os.dup(stderr.fileno()), "w")
        ours, theirs = socket.socketpair()
        with ours, theirs, its_stdin, its_stdout, its_stderr:
            files = [theirs, its_stdin, its_stdout, its_stderr]
            socket.send_fds(_server(), [b"."], [file.fileno() for file in files])
            ours.sendall(json.dumps([arguments, os.path.abspath(cwd), env]).encode() + b"\n")
            self._replies = ours.makefile("rb", buffering=0)
        self.pid = int(self._replies.readline())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for stream in filter(None, (self.stdin, self.stdout, self.stderr)):
            with suppress(BrokenPipeError):
                stream.close()
        self.wait()

    def communicate(self, input=None, timeout=None):
        def feed():
            with suppress(BrokenPipeError), self.stdin:
                self.stdin.write(input or "")

        threads = ThreadPoolExecutor(3)
        threads.submit(feed)
        outputs = [threads.submit(stream.read) for stream in (self.stdout, self.stderr)]
        threads.shutdown(wait=False)
        self.wait(timeout)
        return tuple(output.result(timeout) for output in outputs)

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._replies], [], [], timeout)[0]:
            with self._replies:
                self.returncode = int(self._replies.readline())
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _pipe():
    reading, writing = os.pipe()
    return os.fdopen(reading), os.fdopen(writing, "w")


@cache
def _server():
    """A socket to this process's fork server, which exits when the socket is closed."""
    env = os.environ | {"GRPC_VERBOSITY": "NONE"}  # as a command sets it, before its imports
    ours, theirs = socket.socketpair()
    with theirs:
        server = subprocess.Popen([sys.executable, __file__], stdin=theirs, env=env)
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours


def _preload():
    from trialyard._cli import commands

    found = pkgutil.iter_modules(commands.__path__, f"{commands.__name__}.")
    for name in [*(module.name for module in found), *PRELOADED]:
        with suppress(ImportError):  # its extra is not installed
            importlib.import_module(name)
    gc.freeze()


def _serve():
    """Fork for each request. Returns only in a command's process, with that command's request."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if os.fork() == 0:
                break
            for descriptor in descriptors:
                os.close(descriptor)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:  # those that have exited
                    pass
        else:
            os._exit(0)
    caller, *streams = descriptors
    with socket.socket(fileno=caller) as connection, connection.makefile("rb") as lines:
        request = json.loads(lines.readline())
        if (pid := os.fork()) == 0:
            return request, streams
        # Only a parent can learn an exit status, so this process stays to report it.
        try:
            for descriptor in streams:
                os.close(descriptor)
            connection.sendall(b"%d\n" % pid)
            connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)


def _run(request, streams):
    """Become `python -m trialyard`."""
    arguments, cwd, env = request
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        os.close(streams[number])
        old = getattr(sys, name)
        new = os.fdopen(number, old.mode, 1, old.encoding, old.errors, "\n", closefd=False)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:], sys.path[0] = arguments, os.getcwd()
    runpy.run_module("trialyard", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _preload()
    _run(*_serve())
