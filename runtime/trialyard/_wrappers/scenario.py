"""One scenario on the background loop, for callers that block."""

import asyncio
import atexit
import logging
import os
import threading
import weakref
from collections.abc import Callable, Collection, Coroutine, Mapping
from concurrent import futures
from dataclasses import replace
from typing import Any, TypeVar

from trialyard._base import background
from trialyard._base.endpoints import CLIENT
from trialyard._base.errors import TrialyardError, UsageError
from trialyard._core.spec import ActorSpec
from trialyard._engine.episodes import TrialFailed
from trialyard._engine.external_seats import seat_named
from trialyard._engine.plan import Plan, adapter_of, declared_fields
from trialyard._project.scenarios.layers import DEFAULT
from trialyard._run.options import Keywords, TrialOptions
from trialyard._run.runner import Runner
from trialyard._spaces.own_values import as_given, own_copy
from trialyard._spaces.plain_forms import key_texts, plain
from trialyard._spaces.values import decode_value

log = logging.getLogger("trialyard")

T = TypeVar("T")

WAS_CLOSED = "The caller closed the environment."
_SECONDS_AT_EXIT = 10.0


class BlockingScenario:
    """One scenario and its open `Runner`, for the wrappers, whose calls block.

    It is closed by `close`, when nothing refers to it any more, or at exit.
    """

    def __init__(self, keywords: Keywords) -> None:
        """Of a wrapper's `keywords`, it takes those of a `Runner` and of `TrialOptions`."""
        options, runner = TrialOptions.take(keywords), Runner.take(keywords)
        self._planner, self._options = runner.planner, options
        self.plan = self._planner.plan(options)
        self.adapter = adapter_of(self.plan)
        spec = self.plan.spec
        named = spec.scenario if spec.scenario != DEFAULT else None
        self.name = named or spec.environment.implementation or DEFAULT
        self._ignored: set[str] = set()
        self._lease = background.submit(_Lease.open(runner)).result()
        self.engine = self._lease.engine
        weakref.finalize(self, self._lease.release).atexit = False

    def seats(self, names: Collection[str] | None) -> dict[str, ActorSpec]:
        """The seats that the caller is to hold. None means all."""
        spec = self.plan.spec
        if names is None:
            return {actor.name: actor for actor in spec.actors}
        if isinstance(names, str) or not names:
            raise UsageError(f"seats is a list of one or more names, not {names!r}.")
        external = {name: seat_named(spec, name) for name in names}
        for actor in spec.actors:
            if actor.endpoint == CLIENT and actor.name not in external and not actor.optional:
                raise UsageError(
                    f'The seat "{actor.name}" is open, and nobody can join these trials. '
                    f'Fill it: actors={{"{actor.name}": "IMPLEMENTATION"}}.'
                )
        return external

    def seat(self, name: str | None) -> ActorSpec:
        [seat] = self.seats([self.plan.spec.actors[0].name if name is None else name]).values()
        return seat

    def plan_with(self, options: Mapping[str, Any] | None) -> Plan:
        """The plan for one reset, whose `options` are fields of the environment's config."""
        if options is not None and not isinstance(options, Mapping):
            raise UsageError(f"options is a dict keyed by name, not a {type(options).__name__}.")
        config = plain(options or {})
        if config and not self.plan.spec.environment.adapter:
            known = declared_fields(self.plan)
            if new := config.keys() - known - self._ignored:
                self._ignored |= new
                log.warning("A reset gave %s, which no config field takes.", sorted(new))
            config = {key: value for key, value in config.items() if key in known}
        elif config.keys() == {"options"}:  # the host takes a lone "options" for all of them
            config, options = {"options": config}, {"options": options}
        if not config:
            return self.plan
        plan = self._planner.plan(self._options.changed(settings={"environment.config": config}))
        seat = plan.spec.environment
        if not (seat.adapter and seat.config):
            return plan
        given = _laid_over(decode_value(seat.config), own_copy(options))
        seat = replace(seat, config=as_given(given, self.engine.settings.limits))
        return replace(plan, spec=replace(plan.spec, environment=seat))

    @property
    def is_open(self) -> bool:
        return self._lease.process == os.getpid() and not self._lease.closing

    def check_open(self) -> None:
        if self._lease.process != os.getpid():
            raise UsageError("This environment was made before a fork. Make one in each process.")
        if self._lease.closing:
            raise UsageError("This environment is closed. Make another.")

    def call(self, work: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> T:
        """Block until `work` has run on the loop. Ctrl-C cancels it."""
        self.check_open()
        working = background.submit(work(*arguments))
        try:
            return working.result()
        except KeyboardInterrupt:
            working.cancel()
            raise
        except TrialyardError as error:
            raise without_our_frames(error) from None

    def soon(self, work: Callable[..., object], *arguments: Any) -> None:
        """Schedule a call on the loop. This is safe in a finalizer, and on any thread."""
        if self._lease.process == os.getpid():
            self._lease.loop.call_soon_threadsafe(work, *arguments)

    def close(self) -> None:
        """Stop its trials, and return once all are on disk."""
        closing = self._lease.release()
        if closing and not background.is_current():
            closing.result()


def without_our_frames(error: TrialyardError) -> TrialyardError:
    """The error with the traceback of the user's code that failed, if any, in place of its own."""
    if isinstance(error, TrialFailed) and error.failure.traceback:
        error.add_note(error.failure.traceback)
    return error.with_traceback(None)


def _laid_over(merged: Any, given: Any) -> Any:
    """The given options, with those of the scenario's that the `merged` config has besides."""
    if not (isinstance(merged, dict) and isinstance(given, Mapping)):
        return given
    names = key_texts(given)
    entries = {name: item for name, item in merged.items() if name not in names}
    for name, (key, item) in zip(names, given.items(), strict=True):
        entries[key] = _laid_over(merged.get(name), item)
    is_same = len(entries) == len(given) and all(entries[key] is given[key] for key in given)
    return given if is_same else entries


class _Lease:
    """An open runner. It does not refer to its scenario, whose finalizer releases it."""

    def __init__(self, runner: Runner) -> None:
        self.engine = runner.engine
        self.loop = asyncio.get_running_loop()
        self.process = os.getpid()
        self.closing: futures.Future[None] | None = None
        self._runner = runner
        self._once = threading.RLock()

    @classmethod
    async def open(cls, runner: Runner) -> "_Lease":
        lease = cls(runner.open())
        _leases.add(lease)
        return lease

    def release(self) -> futures.Future[None] | None:
        """Start closing the runner, without blocking. A forked child has nothing to close."""
        if self.process != os.getpid():
            return None
        with self._once:
            if self.closing is None:
                self.closing = asyncio.run_coroutine_threadsafe(self._close(), self.loop)
            return self.closing

    async def _close(self) -> None:
        try:
            for trial in list(self.engine.live.values()):
                trial.stop(WAS_CLOSED, hard=True)
            await self._runner.close(WAS_CLOSED)
        finally:
            _leases.discard(self)


_leases: set[_Lease] = set()


@atexit.register
def _release_all() -> None:
    due = [each.release() for each in list(_leases)]
    futures.wait(list(filter(None, due)), _SECONDS_AT_EXIT)
