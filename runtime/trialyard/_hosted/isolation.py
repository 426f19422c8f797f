"""Process isolation: an environment instance in a child process, which can be killed."""

import asyncio
import inspect
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from trialyard._base.child_process import ChildProcess, Receive, Send
from trialyard._base.errors import UsageError
from trialyard._base.faults import Fault, KnownFault
from trialyard._base.global_generators import seed_global_generators
from trialyard._base.pickling import cloudpickle_advice, installed_cloudpickle, pickled
from trialyard._base.secrets.arguments import keep_secrets
from trialyard._base.settings import Settings
from trialyard._base.tracebacks import fault_of
from trialyard._hosted.games import Game, Recipe
from trialyard._spaces.own_values import Own

_Build = Callable[[Recipe, Settings], Game]
_SECONDS_TO_EXIT = 3.0


class IsolatedGame(Game):
    """A proxy that forwards each call to the instance in a child process."""

    def __init__(self, build: _Build, recipe: Recipe) -> None:
        """The child calls `build` with the recipe."""
        self._recipe = _pickled_recipe(build, recipe)
        """Sent with the first call only, since a factory may be large."""
        self._child = ChildProcess(_serve, import_path=sys.path)
        self._busy = False

    def outline(self) -> Any:
        return self._call("outline")

    def reset(self, seed: int, config: dict[str, Any], trial_id: str) -> Any:
        return self._call("reset", seed, Own(config), trial_id)

    def step(self, actions: dict[str, Any], last: bool) -> Any:
        return self._call("step", actions, last)

    def objection(self, action: Any) -> Any:
        return self._call("objection", action)

    def state(self) -> Any:
        return self._call("state")

    def picture(self) -> Any:
        return self._call("picture")

    def interrupt(self) -> None:
        if self._busy:
            self._child.kill()

    def close(self) -> None:
        overdue = threading.Timer(_SECONDS_TO_EXIT, self._child.kill)
        overdue.daemon = True
        with suppress(RuntimeError):  # no thread can start while Python exits
            overdue.start()
        try:
            if not self._busy:
                self._call("close")
        finally:
            self._child.close_receiving()
            self._child.close_sending()
            self._child.wait()
            overdue.cancel()

    def _call(self, method: str, *arguments: Any) -> Any:
        self._busy = True
        try:
            self._child.send(pickle.dumps((self._recipe, self.wanted, method, arguments)))
            result = pickle.loads(self._child.receive())
        except (OSError, EOFError):
            message = f"its process ended with status {self._child.wait()}."
            raise KnownFault(Fault("connection", message)) from None
        self._busy, self._recipe = False, b""
        if isinstance(result, Fault):
            raise KnownFault(result)
        return result


def _pickled_recipe(build: _Build, recipe: Recipe) -> bytes:
    cloudpickle = None if recipe.factory is None else installed_cloudpickle()
    try:
        return pickled((build, recipe), cloudpickle)
    except Exception as error:
        raise UsageError(
            f"It cannot be sent to a process of its own: {error}. Define it at the top of a "
            f"module that can be imported.{cloudpickle_advice()}"
        ) from None


def _serve(receive: Receive, send: Send) -> None:
    """Run in the child: build the instance, and call it on the main thread until it is closed."""
    game, recipe, method, runner = None, b"", "", asyncio.Runner()
    while method != "close":
        sent, wanted, method, arguments = pickle.loads(receive())
        recipe = recipe or sent
        result = None
        try:
            if game is None and method != "close":
                _seed_globals(0)
                build, loaded = pickle.loads(recipe)
                game = build(loaded, Settings.read())
            if method == "reset":
                arguments = arguments[0], arguments[1].value, arguments[2]
                _seed_globals(arguments[0])
                keep_secrets(arguments[1], "environment.config")
            if game:
                game.wanted = wanted
                result = getattr(game, method)(*arguments)
            if inspect.iscoroutine(result):
                result = runner.run(result)
        except Exception as error:
            result = fault_of(error)
        send(pickle.dumps(result))


def _seed_globals(seed: int) -> None:
    with suppress(ImportError):  # the environment may import it later
        import numpy  # noqa: F401
    seed_global_generators(seed)
