"""An instance in a process of its own, which is spawned afresh and can be killed."""

import asyncio
import inspect
import os
import pickle
import queue
import random
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

from trialyard._base.faults import Fault, KnownFault
from trialyard._base.settings import Settings
from trialyard._base.tracebacks import fault_of
from trialyard._hosted.building import build
from trialyard._hosted.games import Game, Recipe

# Not multiprocessing, whose children run the parent's main script again.
_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_SECONDS_TO_EXIT = 3.0


class IsolatedGame(Game):
    def __init__(self, recipe: Recipe) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _CHILD, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the parent, which ends its trials in order
        )
        self._recipe = replace(recipe, isolation="")
        self._busy = False

    def outline(self) -> Any:
        return self._call("outline")

    def reset(self, seed: int, config: dict[str, Any], trial_id: str) -> Any:
        return self._call("reset", seed, config, trial_id)

    def step(self, actions: dict[str, Any], last: bool) -> Any:
        return self._call("step", actions, last)

    def objection(self, action: Any) -> Any:
        return self._call("objection", action)

    def picture(self) -> Any:
        return self._call("picture")

    def interrupt(self) -> None:
        if self._busy:
            self._process.kill()

    def close(self) -> None:
        process = self._process
        overdue = threading.Timer(_SECONDS_TO_EXIT, process.kill)
        overdue.daemon = True
        with suppress(RuntimeError):  # no thread can start while Python exits
            overdue.start()
        try:
            if not self._busy:
                self._call("close")
        finally:
            with suppress(OSError), process:  # closes the pipes, and waits
                pass
            overdue.cancel()

    def _call(self, method: str, *arguments: Any) -> Any:
        process = self._process
        assert process.stdin and process.stdout
        self._busy = True
        try:
            _send(process.stdin, (self._recipe, method, arguments))
            result = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            message = f"its process ended with status {process.wait()}."
            raise KnownFault(Fault("connection", message)) from None
        self._busy = False
        if isinstance(result, Fault):
            raise KnownFault(result)
        return result


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """The child's side. The environment is called on the main thread, and prints to stderr."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    calls: queue.SimpleQueue[tuple[Recipe, str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    game, method, runner = None, "", asyncio.Runner()
    while method != "close":
        recipe, method, arguments = calls.get()
        result = None
        try:
            if game is None and method != "close":
                _seed_globals(0)
                game = build(recipe, Settings.read())
            if method == "reset":
                _seed_globals(arguments[0])
            if game:
                result = getattr(game, method)(*arguments)
            if inspect.iscoroutine(result):
                result = runner.run(result)
        except Exception as error:
            result = fault_of(error)
        _send(replies, result)


def _listen(requests: IO[bytes], calls: queue.SimpleQueue[Any]) -> None:
    """Ends the process if the parent goes away, even in the middle of a step."""
    try:
        while (call := pickle.load(requests))[1] != "close":
            calls.put(call)
    except (OSError, EOFError, pickle.UnpicklingError):
        os._exit(1)
    calls.put(call)


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    with suppress(ImportError):
        import numpy

        numpy.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
