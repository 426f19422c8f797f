"""Published weights as participants get them: the `WeightSource` interface, and a cache."""

import asyncio
import sys
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

from trialyard._base.errors import PeerError, UsageError, suggest, whole_number
from trialyard._base.limits import Limits
from trialyard._spaces.values import decode_value, encode_value, with_arrays

LONGEST_NAME = 255
CACHED_VERSIONS = 256
CACHED_BYTES = 512 * 2**20
_CACHED_WHATEVER_THEIR_SIZE = 4

_VersionKey = tuple[str, str, int]
_Copier = Callable[[], Any]


class Latest(NamedTuple):
    """The range of versions that a name has, from `oldest` to `version`. Neither ever falls."""

    version: int
    oldest: int = 1


Watcher = Callable[[str, Latest], asyncio.Future[None] | None]
"""A callback for a change of versions. It may return a future that is done once its peer knows."""


class WeightSource(Protocol):
    """Read access to one orchestrator's weights. A missing name or version raises `UsageError`."""

    id: str = ""
    """Keeps these weights apart from those of other orchestrators in a cache."""

    async def latest(self, name: str) -> Latest:
        """Return a name's versions. Every fetch calls this, so it should answer from memory."""

    async def data(self, name: str, version: int) -> bytes:
        """Return one version, as a serialized Value."""

    def watch(self, name: str, watcher: Watcher) -> None:
        """Call `watcher` at each later change to this name. By default nothing is reported."""
        return

    def unwatch(self, watcher: Watcher) -> None:
        return


class Watchers:
    """The watchers of one source, and the names that each one follows."""

    def __init__(self) -> None:
        self._names: dict[Watcher, set[str]] = {}

    @property
    def names(self) -> set[str]:
        return set().union(*self._names.values())

    def add(self, name: str, watcher: Watcher) -> None:
        self._names.setdefault(watcher, set()).add(name)

    def remove(self, watcher: Watcher) -> None:
        self._names.pop(watcher, None)

    def notify(self, name: str, latest: Latest) -> list[asyncio.Future[None]]:
        """Call this name's watchers, and return the futures that they gave."""
        watching = [watcher for watcher, names in self._names.items() if name in names]
        return [future for watcher in watching if (future := watcher(name, latest))]


class NoWeights(WeightSource):
    """A source that refuses every fetch, with a message in which `{name}` is filled in."""

    def __init__(self, message: str) -> None:
        self._message = message

    async def latest(self, name: str) -> Latest:
        raise UsageError(self._message.format(name=name))

    async def data(self, name: str, version: int) -> bytes:
        raise UsageError(self._message.format(name=name))


class WeightCache:
    """An LRU cache of decoded weights. Concurrent fetches of one version share a transfer."""

    def __init__(self) -> None:
        self._cached: OrderedDict[_VersionKey, tuple[_Copier, int]] = OrderedDict()
        self._loading: dict[_VersionKey, tuple[asyncio.Task[_Copier], WeightSource]] = {}
        self._size = 0

    async def fetch(
        self, orchestrator: str, source: WeightSource, name: str, wanted: int | None
    ) -> tuple[int, Any]:
        """Return a version and its data. `orchestrator` is the id of the one behind `source`."""
        check_name(name)
        wanted = None if wanted is None else version_number(wanted)
        while True:
            latest = await source.latest(name)
            version = wanted or latest.version
            if not latest.oldest <= version <= latest.version:
                raise not_kept(name, version, latest)
            key = orchestrator, name, version
            if key in self._cached:
                self._cached.move_to_end(key)
                return version, self._cached[key][0]()
            if key not in self._loading:
                task = asyncio.create_task(self._load(key, source))
                task.add_done_callback(lambda task: task.cancelled() or task.exception())
                self._loading[key] = task, source
            task, used = self._loading[key]
            try:
                return version, (await asyncio.shield(task))()
            except UsageError:
                if await source.latest(name) == latest:  # or else it was pruned on its way
                    raise
            except PeerError:
                if used is source:  # or else only another seat's connection was lost
                    raise

    async def _load(self, key: _VersionKey, source: WeightSource) -> _Copier:
        try:
            data = await source.data(*key[1:])
        finally:
            del self._loading[key]
        copy = _copier(decode_value(data))
        self._cached[key] = copy, len(data)
        self._size += len(data)
        while len(self._cached) > (
            _CACHED_WHATEVER_THEIR_SIZE if self._size > CACHED_BYTES else CACHED_VERSIONS
        ):
            self._size -= self._cached.popitem(last=False)[1][1]
        return copy


def _copier(value: Any) -> _Copier:
    """Return a function that copies the value's lists and dicts, around shared read-only arrays."""
    if isinstance(value, dict):
        entries = [(key, _copier(item)) for key, item in value.items()]
        return lambda: {key: copy() for key, copy in entries}
    if isinstance(value, list):
        if all(isinstance(item, int | float | str | bytes) for item in value):
            return value.copy
        items = list(map(_copier, value))
        return lambda: [copy() for copy in items]
    if hasattr(value, "dtype"):  # an array that lies in bytes cannot be made writable again
        array: Any = type(value)
        return partial(array, value.shape, value.dtype, value.tobytes())
    return lambda: value


def encode_weights(data: object, limits: Limits) -> bytes:
    encoded = encode_value(with_arrays(data, limits) if "torch" in sys.modules else data, limits)
    check_size(len(encoded), limits)
    return encoded


def check_size(size: int, limits: Limits) -> None:
    for limit in (limits.model_bytes, limits.message_bytes):  # it travels as one message
        if size > limit.value:
            raise UsageError(
                f"A model may take {limit}, and this one takes {size:,} bytes. "
                "Publish it in parts, under several names."
            )


def check_name(name: object) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise UsageError(
            f"A model's name is 1 to {LONGEST_NAME} printable characters, not {name!r:.60}."
        )


def version_number(number: Any, what: str = "A version") -> int:
    """Return a version, or a count of versions, that the store can hold."""
    if (count := whole_number(number, what, 1)) >= 2**63:
        raise UsageError(f"{what} must be less than 2**63.")
    return count


def unknown_name(name: str, known: list[str]) -> UsageError:
    advice = suggest(name, known) if known else "Call `await yard.publish(name, data)` first."
    return UsageError(f'No model named "{name}" has been published. {advice}')


def not_kept(name: str, version: int, latest: Latest) -> UsageError:
    if version > latest.version:
        return UsageError(f'"{name}" has no version {version}. The latest is {latest.version}.')
    if version > latest.oldest:
        return UsageError(
            f'Version {version} of "{name}" was not archived, and the model registry has dropped '
            "it. Keep a version with store_model, or raise --cache_max_items."
        )
    return UsageError(
        f'Version {version} of "{name}" has been pruned. The oldest left is {latest.oldest}.'
    )
