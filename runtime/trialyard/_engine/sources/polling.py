"""The polling of a trial's sources: it turns their items into signals, and tracks their health."""

import asyncio
import inspect
from collections import Counter
from collections.abc import AsyncGenerator, Hashable, Iterable
from contextlib import aclosing, suppress
from functools import cache, partial
from time import monotonic, time
from typing import Any, Protocol

from trialyard._base.errors import TrialyardError, UsageError, suggest
from trialyard._base.limits import Limits
from trialyard._base.loops import is_from_outside
from trialyard._base.rates import Rate
from trialyard._base.tracebacks import fault_of
from trialyard._core.cast import Cast
from trialyard._core.replay import Replay
from trialyard._core.spec import SourceSpec, TrialSpec
from trialyard._core.ticks import SentSignal, Tick
from trialyard._core.warnings import TrialWarning, WarningCode
from trialyard._engine.sources.event_files import BadLine, EventFile
from trialyard._engine.sources.feeds import Feed, FeedRefused
from trialyard._project.scenarios.sources import function_of
from trialyard._sessions.signals import Draft, read_signals

DEFAULT_INTERVALS = {"rss": 60.0, "file": 1.0, "run": 1.0}
SECONDS_FOR_A_CALL = 60.0
LONGEST_BACK_OFF = 900.0
_SECONDS_FOR_ROOM = 0.05
_SECONDS_FOR_A_GENERATOR = 1.0  # it yields when it will, so a refresh cannot wait for it
_INTERVALS_UNTIL_STALE = 3


class SignalledTrial(Protocol):
    """A trial, as its sources see it."""

    spec: TrialSpec

    @property
    def limits(self) -> Limits: ...
    @property
    def replay(self) -> Replay | None: ...
    @property
    def signal_rate(self) -> Rate: ...
    @property
    def open_tick(self) -> Tick: ...
    @property
    def cast(self) -> Cast: ...
    @property
    def is_ending(self) -> bool: ...
    @property
    def waiting_signals(self) -> int: ...
    def signal(self, signals: Iterable[SentSignal]) -> None: ...
    def queue_signals(self, signals: Iterable[SentSignal]) -> None: ...
    def warn(self, warning: TrialWarning, subject: Hashable = None) -> None: ...


class Sources:
    """The sources of one trial. They start with its first live tick, and end with it."""

    def __init__(self, trial: SignalledTrial, tasks: set[asyncio.Task[None]]) -> None:
        """The sources' tasks are added to `tasks`, whose owner waits for them when it closes."""
        self._sources = {spec.name: _Source(spec, trial, tasks) for spec in trial.spec.sources}
        self._trial = trial

    def health(self) -> list[dict[str, Any]]:
        """Return each source's health as JSON, in the order of the scenario."""
        return [source.health() for source in self._sources.values()]

    async def refresh(self, name: str | None = None) -> list[dict[str, Any]]:
        """Read one source, or all, at once, whatever their back-off. Return their health."""
        if name is not None and not (isinstance(name, str) and name in self._sources):
            hint = suggest(str(name)[:80], self._sources) if self._sources else "It has none."
            raise UsageError(f'The trial has no source "{name!s:.80}". {hint}')
        replay = self._trial.replay
        if not (replay and replay.replays(self._trial.open_tick.number)):
            chosen = [each for key, each in self._sources.items() if name in (None, key)]
            await asyncio.gather(*(source.refresh() for source in chosen))
        return self.health()

    def before_tick(self) -> None:
        """Prepare the next tick's signals. Call it just before the rules get its observations."""
        tick, replay, recorded, replayed = self._trial.open_tick, self._trial.replay, None, False
        number = tick.number + (tick.observations is not None)
        if replay:
            recorded, replayed = replay.record_of(number), replay.replays(number)
        if not self._trial.is_ending:
            for source in self._sources.values():
                source.before_tick(number, recorded, replayed)

    def close(self) -> None:
        for source in self._sources.values():
            source.close()


class _Source:
    """One source: the task that polls it, with back-off, and its health."""

    def __init__(
        self, spec: SourceSpec, trial: SignalledTrial, tasks: set[asyncio.Task[None]]
    ) -> None:
        self._tasks = tasks
        self._spec = spec
        self._trial = trial
        self._interval = spec.every or DEFAULT_INTERVALS[spec.kind]
        self._events = EventFile(spec, trial.limits)
        self._feed = Feed(spec.address, trial.limits)
        self._replayed: Counter[int] = Counter()
        self._function = cache(partial(function_of, spec))
        self._task: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        self._refreshed: asyncio.Future[None] | None = None
        self._is_generator = False

        self._status = "waiting"
        self._items = self._failures = 0
        self._began = time()
        self._stopped_at: float | None = None
        self._last_success: float | None = None
        self._last_error: str | None = None
        self._last_error_at: float | None = None

    def health(self) -> dict[str, Any]:
        spec = self._spec
        staleness = max((self._stopped_at or time()) - (self._last_success or self._began), 0)
        is_timed = not spec.every_ticks and not self._is_generator and self._task is not None
        overdue = is_timed and staleness > max(self._interval * _INTERVALS_UNTIL_STALE, 1)
        return {
            "name": spec.name,
            "type": spec.kind,
            "origin": spec.origin,
            "to": list(spec.to) or None,
            "status": self._status,
            "items": self._items,
            "last_success": self._last_success,
            "last_error": self._last_error,
            "last_error_at": self._last_error_at,
            "failures": self._failures,
            "staleness": staleness,
            "stale": self._status == "failing" or (overdue and self._status != "finished"),
        }

    def before_tick(self, number: int, recorded: Tick | None, replayed: bool) -> None:
        """Start polling, or read the tick's event. Items that a replay supplies are skipped."""
        every = self._spec.every_ticks
        if not every:
            if recorded:
                self._replayed.update(hash((each.text, each.data)) for each in recorded.signals)
            if not replayed:
                self._start()
        elif number % every == 0:
            signals = self._next_by_tick()
            if signals and not (recorded or replayed):
                self._items += len(signals)
                self._trial.queue_signals(signals)

    async def refresh(self) -> None:
        if self._stopped_at:
            return
        if self._spec.every_ticks:
            if self._take_room(1):
                self._signal(self._next_by_tick())
            return
        self._start()
        if self._task and not self._task.done():
            self._refreshed = self._refreshed or asyncio.get_running_loop().create_future()
            self._wake.set()
            waits = [self._refreshed, self._task]
            done, _ = await asyncio.wait(
                waits, timeout=_SECONDS_FOR_A_GENERATOR, return_when=asyncio.FIRST_COMPLETED
            )
            if not done and not self._is_generator:
                await asyncio.wait(
                    waits, timeout=SECONDS_FOR_A_CALL, return_when=asyncio.FIRST_COMPLETED
                )

    def close(self) -> None:
        self._stopped_at = time()
        if self._task:
            self._task.cancel()

    def _start(self) -> None:
        if self._task is None:
            self._began = time()
            self._task = asyncio.create_task(self._run(), name=f"source {self._spec.name}")
            self._tasks.add(self._task)
            self._task.add_done_callback(self._tasks.discard)

    async def _run(self) -> None:
        while not (self._stopped_at or (self._is_generator and self._status == "finished")):
            began, asked = monotonic(), 0.0
            refreshed, self._refreshed = self._refreshed, None
            self._wake.clear()
            try:
                await self._attempt()
            except BaseException as error:
                if is_from_outside(error, self._task) or (self._task and self._task.cancelling()):
                    raise
                self._fail(error)
                began, asked = monotonic(), error.wait if isinstance(error, FeedRefused) else 0
            if refreshed:
                refreshed.set_result(None)
            backed_off = min(self._interval * 2 ** min(self._failures, 30), LONGEST_BACK_OFF)
            await self._sleep(began + max(self._interval, backed_off, asked) - monotonic())

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(0)  # a source that never waits must still share the loop
        if seconds > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._wake.wait()

    async def _attempt(self) -> None:
        if self._spec.kind == "rss":
            await self._send(read_signals(await self._feed.poll(), self._trial.limits))
        elif self._spec.kind == "file":
            await self._play_one()
        elif isinstance(result := self._function()(), AsyncGenerator):
            await self._follow(result)
        else:
            await self._send(_drafts(await _with_timeout(result), self._trial.limits))

    async def _play_one(self) -> None:
        while True:
            try:
                draft = await asyncio.to_thread(self._events.next)
            except BadLine as error:
                self._note_error(error)
                continue
            finally:
                self._warn_if_replaced()
            if draft is None:
                self._succeed("finished")
            elif self._was_replayed(draft):
                continue
            else:
                await self._send([draft])
            return

    def _next_by_tick(self) -> list[SentSignal]:
        """Read the next event on the loop, so that the same tick always gets the same one."""
        try:
            draft = self._events.next()
        except BadLine as error:
            self._note_error(error)
        except TrialyardError as error:
            self._fail(error)
        else:
            self._succeed("ok" if draft else "finished")
            return self._addressed([draft] if draft else [])
        finally:
            self._warn_if_replaced()
        return []

    def _warn_if_replaced(self) -> None:
        if self._events.was_replaced:
            text = (
                f'The file of the source "{self._spec.name}", {self._spec.origin}, was rewritten, '
                "truncated or rotated, so it is read afresh from its first line. Append to it to "
                "have each event played once."
            )
            self._trial.warn(TrialWarning(WarningCode.OTHER, text))

    async def _follow(self, generator: AsyncGenerator[Any, None]) -> None:
        self._is_generator = True
        async with aclosing(generator):
            async for result in generator:
                await self._send(_drafts(result, self._trial.limits))
                if self._refreshed:
                    self._refreshed.set_result(None)
                self._refreshed = None
                self._wake.clear()
                await self._sleep(self._spec.every)
        self._succeed("finished")

    async def _send(self, drafts: list[Draft]) -> None:
        """Send items as signals. This waits while the next tick is full, so none is lost."""
        self._succeed("ok")
        drafts = [each for each in drafts if not self._was_replayed(each)]
        room = _room(self._trial.limits)
        for first in range(0, len(drafts), room):
            batch = drafts[first : first + room]
            while not self._take_room(len(batch)):
                await asyncio.sleep(_SECONDS_FOR_ROOM)
            self._signal(self._addressed(batch))

    def _take_room(self, count: int) -> bool:
        fits = self._trial.waiting_signals + count <= _room(self._trial.limits)
        return fits and self._trial.signal_rate.take(count, monotonic())

    def _signal(self, signals: list[SentSignal]) -> None:
        if signals and not self._trial.is_ending:
            self._items += len(signals)
            self._trial.signal(signals)

    def _was_replayed(self, draft: Draft) -> bool:
        key = hash((draft.text, draft.data))
        if found := self._replayed[key] > 0:
            self._replayed[key] -= 1
        return found

    def _addressed(self, drafts: list[Draft]) -> list[SentSignal]:
        """Resolve the receivers. An item's `to` may narrow its source's, but never widen it."""
        cast, signals = self._trial.cast, []
        allowed = {who for name in self._spec.to or ["*"] for who in cast.targets.get(name, ())}
        allowed -= cast.dismissed
        for draft in drafts:
            for name in set(draft.to) - cast.targets.keys():
                place = self._events.place and f"{self._events.place}: "
                hint = suggest(name[:80], cast.names[:-1])
                self._note_error(UsageError(f'{place}the trial has no actor "{name[:80]}". {hint}'))
            named = {who for name in draft.to or ["*"] for who in cast.targets.get(name, ())}
            if receivers := tuple(sorted(named & allowed)):
                source = draft.source or self._spec.name
                signals.append(SentSignal(draft.text, source, draft.data, receivers))
        return signals

    def _succeed(self, status: str) -> None:
        self._status, self._failures, self._last_success = status, 0, time()

    def _fail(self, error: BaseException) -> None:
        self._status = "failing"
        self._failures += 1
        self._note_error(error)

    def _note_error(self, error: BaseException) -> None:
        fault, ours = fault_of(error), isinstance(error, TrialyardError)
        self._last_error, self._last_error_at = str(error) if ours else fault.message, time()
        text = f'The source "{self._spec.name}" failed: {self._last_error}'
        if not ours and self._spec.kind == "run":
            text += f"\n{fault.traceback}"
        self._trial.warn(TrialWarning(WarningCode.SOURCE_FAILED, text), self._spec)


def _room(limits: Limits) -> int:
    """Return how many signals sources may add to a tick: half, leaving the rest to callers."""
    return max(min(limits.signals_per_tick.value, limits.signals_per_second.value) // 2, 1)


async def _with_timeout(result: Any) -> Any:
    try:
        async with asyncio.timeout(SECONDS_FOR_A_CALL) as deadline:
            return await result if inspect.isawaitable(result) else result
    except TimeoutError:
        if deadline.expired():
            raise UsageError(
                f"It took more than {SECONDS_FOR_A_CALL:g} s. To wait longer, use a generator."
            ) from None
        raise


def _drafts(result: Any, limits: Limits) -> list[Draft]:
    return [] if result is None else read_signals(result, limits)
