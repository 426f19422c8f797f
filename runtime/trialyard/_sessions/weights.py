"""Published models, as participants get them: from a source, through a cache."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

from trialyard._base.errors import PeerError, UsageError, suggest
from trialyard._base.limits import Limits
from trialyard._spaces.values import decode_value, encode_value

LONGEST_NAME = 255
CACHED_VERSIONS = 256
CACHED_BYTES = 512 * 2**20
_CACHED_WHATEVER_THEIR_SIZE = 4

_Key = tuple[str, str, int]
_Copier = Callable[[], Any]


class Latest(NamedTuple):
    """Every version from `oldest` to `version` is kept. Neither number ever falls."""

    version: int
    oldest: int = 1


Watcher = Callable[[str, Latest], asyncio.Future[None] | None]
"""Passes on news of a model. It may give a future, done once the news has arrived."""


class ModelSource(Protocol):
    """The models of one orchestrator. What it does not have raises `UsageError`."""

    async def latest(self, name: str) -> Latest:
        """Called for every fetch, so it should answer from memory."""

    async def data(self, name: str, version: int) -> bytes:
        """A serialized Value."""


class NoModels:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    async def latest(self, name: str) -> Latest:
        raise UsageError(f'"{name}" cannot be fetched: {self._reason}')

    async def data(self, name: str, version: int) -> bytes:
        raise not_kept(name, version, await self.latest(name))


class ModelCache:
    """The versions used most recently. All who ask for one at once share a single transfer."""

    def __init__(self) -> None:
        self._kept: OrderedDict[_Key, tuple[_Copier, int]] = OrderedDict()
        self._coming: dict[_Key, tuple[asyncio.Task[_Copier], ModelSource]] = {}
        self._size = 0

    async def fetch(
        self, orchestrator: str, source: ModelSource, name: str, wanted: int | None
    ) -> tuple[int, Any]:
        """The version and its data. `orchestrator` is the id of the one behind `source`."""
        check_name(name)
        wanted = None if wanted is None else counting_number(wanted, "A version")
        while True:
            latest = await source.latest(name)
            version = wanted or latest.version
            if not latest.oldest <= version <= latest.version:
                raise not_kept(name, version, latest)
            key = orchestrator, name, version
            if key in self._kept:
                self._kept.move_to_end(key)
                return version, self._kept[key][0]()
            if key not in self._coming:
                task = asyncio.create_task(self._load(key, source))
                task.add_done_callback(lambda task: task.cancelled() or task.exception())
                self._coming[key] = task, source
            task, used = self._coming[key]
            try:
                return version, (await asyncio.shield(task))()
            except UsageError:
                if await source.latest(name) == latest:  # or else it was pruned on its way
                    raise
            except PeerError:
                if used is source:  # or else only another seat's connection was lost
                    raise

    async def _load(self, key: _Key, source: ModelSource) -> _Copier:
        try:
            data = await source.data(*key[1:])
        finally:
            del self._coming[key]
        copy = _copier(decode_value(data))
        self._kept[key] = copy, len(data)
        self._size += len(data)
        while len(self._kept) > (
            _CACHED_WHATEVER_THEIR_SIZE if self._size > CACHED_BYTES else CACHED_VERSIONS
        ):
            self._size -= self._kept.popitem(last=False)[1][1]
        return copy


def _copier(value: Any) -> _Copier:
    """Each copy has lists and dicts of its own, around arrays that are shared and read-only."""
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


def encode_model(data: object, limits: Limits) -> bytes:
    encoded = encode_value(data, limits)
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


def counting_number(number: Any, what: str) -> int:
    if isinstance(number, bool) or not hasattr(number, "__index__") or not 0 < number < 2**63:
        raise UsageError(f"{what} is a whole number from 1, not {number!r:.60}.")
    return int(number)


def unknown_model(name: str, known: list[str]) -> UsageError:
    advice = suggest(name, known) if known else "Call `await yard.publish(name, data)` first."
    return UsageError(f'No model named "{name}" has been published. {advice}')


def not_kept(name: str, version: int, latest: Latest) -> UsageError:
    if version > latest.version:
        return UsageError(f'"{name}" has no version {version}. The latest is {latest.version}.')
    return UsageError(
        f'Version {version} of "{name}" has been pruned. The oldest left is {latest.oldest}.'
    )
