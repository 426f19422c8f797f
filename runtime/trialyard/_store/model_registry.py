"""Published weights as Cogment's model registry has them: bytes, with properties and a hash."""

import base64
import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache

from trialyard._base.errors import UsageError
from trialyard._sessions.weights import not_kept
from trialyard._spaces.values import encode_value
from trialyard._store.weights import WeightTable
from trialyard._wire.registry_pb2 import ModelInfo, ModelVersionInfo
from trialyard._wire.value_pb2 import Value

_ENCODED = {"__encoding": Value.DESCRIPTOR.full_name}
"""The properties of a version that was published as something other than bytes."""
_REMEMBERED_HASHES = 10_000


class NotInRegistry(UsageError):
    """A request for a model or a version that the store does not have."""


class RegistryTables:
    """The registry's view of a `WeightTable`. Its methods block, and are for one thread."""

    def __init__(self, table: WeightTable, most_unarchived: int) -> None:
        self._table = table
        self._most_unarchived = most_unarchived
        self._last_read: dict[tuple[str, int], float] = {}
        self._described = lru_cache(_REMEMBERED_HASHES)(self._describe)

    def update(self, name: str, properties: Mapping[str, str]) -> None:
        """Create a model, or replace its properties."""
        with self._table.transaction():
            self._register(name)
            query = "UPDATE registered_models SET properties = ? WHERE name = ?"
            self._table.rows(query, json.dumps(dict(properties)), name)

    def remove(self, name: str) -> None:
        """Delete a model and its versions. It is numbered anew unless it `keeps_numbers`."""
        rows = self._table.rows
        with self._table.transaction():
            self.model(name)
            self._register(name)
            rows(
                "UPDATE registered_models SET properties = NULL, last_removed = ? WHERE name = ?",
                *(self._table.last_number(name), name),
            )
            rows("DELETE FROM registered_models WHERE name = ? AND NOT keeps_numbers", name)
            self._table.delete(name, 1, 2**63 - 1)
        self._table.shrink()

    def model(self, name: str) -> ModelInfo:
        query = "SELECT properties FROM registered_models WHERE name = ? AND properties NOT NULL"
        found = self._table.rows(query, name)
        if not (found or self._newest(name)):
            raise NotInRegistry(f"The registry has no model named {name!r:.300}.")
        return ModelInfo(model_id=name, user_data=json.loads(found[0][0]) if found else {})

    def models(self, names: Sequence[str], start: int, count: int) -> list[ModelInfo]:
        """Return a page of these models, or else of all by name. A `count` of 0 is no limit."""
        with self._table.connection.read_transaction():
            if names:
                return [self.model(name) for name in names[start:][: count or None]]
            page = self._table.rows(
                "SELECT name FROM registered_models WHERE properties NOT NULL"
                " UNION SELECT name FROM models ORDER BY name LIMIT ? OFFSET ?",
                *(count or -1, start),
            )
            return [self.model(name) for (name,) in page]

    def add(self, header: ModelVersionInfo, data: bytes) -> ModelVersionInfo:
        """Add a version, and drop the unarchived ones that it leaves no room for."""
        name, digest = header.model_id, _hash(data)
        if header.data_hash not in ("", digest):
            raise UsageError(
                f"The data's hash is {digest}, but its header gives {header.data_hash:.60}. "
                "Send the SHA-256 in padded base64, or none."
            )
        properties, encoded = json.dumps(dict(header.user_data)), encode_value(data)
        created = header.creation_timestamp or time.time_ns()
        with self._table.transaction():
            self.model(name)
            version = self._table.insert(name, encoded)
            self._table.rows(
                "INSERT INTO model_properties VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(name, version, properties, digest, len(data), created, header.archived),
            )
            self._evict()
            return self._info(name, version)

    def versions(self, name: str, numbers: Sequence[int]) -> list[ModelVersionInfo]:
        with self._table.connection.read_transaction():
            self.model(name)
            return [self._info(name, self._resolve(name, number)) for number in numbers]

    def versions_from(self, name: str, first: int, count: int) -> list[ModelVersionInfo]:
        query = (
            "SELECT version FROM models WHERE name = ? AND version >= ? ORDER BY version LIMIT ?"
        )
        with self._table.connection.read_transaction():
            self.model(name)
            page = self._table.rows(query, name, first, count or -1)
            return [self._info(name, version) for (version,) in page]

    def latest(self, name: str) -> ModelVersionInfo | None:
        with self._table.connection.read_transaction():
            return self._info(name, version) if (version := self._newest(name)) else None

    def data(self, name: str, number: int) -> bytes:
        with self._table.connection.read_transaction():
            self.model(name)
            version = self._resolve(name, number)
            query = "SELECT 1 FROM model_properties WHERE name = ? AND version = ? AND NOT archived"
            if self._table.rows(query, name, version):
                self._last_read[name, version] = time.time()
            return _contents(self._table.data(name, version))[0]

    def _register(self, name: str) -> None:
        # A model that has versions but no row here was made by `publish`.
        query = "INSERT OR IGNORE INTO registered_models VALUES (?, '{}', ?, 0)"
        self._table.rows(query, name, bool(self._newest(name)))

    def _newest(self, name: str) -> int:
        return self._table.rows("SELECT max(version) FROM models WHERE name = ?", name)[0][0] or 0

    def _resolve(self, name: str, number: int) -> int:
        newest = self._newest(name)
        version = newest + 1 + number if number < 0 else number
        if self._table.rows("SELECT 1 FROM models WHERE name = ? AND version = ?", name, version):
            return version
        if newest and version > 0:
            raise NotInRegistry(str(not_kept(name, version, self._table.latest(name))))
        raise NotInRegistry(f'"{name}" has no version {number}.')

    def _info(self, name: str, version: int) -> ModelVersionInfo:
        published, properties, digest, size, created, archived = self._table.rows(
            "SELECT published, properties, digest, size, created, archived FROM models"
            " LEFT JOIN model_properties USING (name, version) WHERE name = ? AND version = ?",
            *(name, version),
        )[0]
        if properties is None:
            properties, digest, size = self._described(name, version, published)
            created, archived = int(published * 1e9), True
        return ModelVersionInfo(
            model_id=name,
            version_number=version,
            creation_timestamp=created,
            archived=bool(archived),
            data_hash=digest,
            data_size=size,
            user_data=json.loads(properties),
        )

    def _describe(self, name: str, version: int, _published: float) -> tuple[str, str, int]:
        """Work out the properties, hash and size that `publish` spends no time on."""
        data, properties = _contents(self._table.data(name, version))
        return json.dumps(properties), _hash(data), len(data)

    def _evict(self) -> None:
        """Drop the least recently used. Each model's latest stays, so its number is not reused."""
        unarchived = self._table.rows(
            "SELECT name, version, published,"
            " version = (SELECT max(version) FROM models WHERE name = own.name)"
            " FROM model_properties AS own JOIN models USING (name, version) WHERE NOT archived"
        )
        used = {
            (name, version): max(published, self._last_read.get((name, version), 0))
            for name, version, published, _ in unarchived
        }
        older = [(name, version) for name, version, _, is_latest in unarchived if not is_latest]
        excess = max(len(unarchived) - self._most_unarchived, 0)
        for name, version in sorted(older, key=used.__getitem__)[:excess]:
            self._table.delete(name, version, version)
        self._last_read = used


def _contents(encoded: bytes) -> tuple[bytes, dict[str, str]]:
    """Return the bytes that were published, or else the whole Value, with what says so."""
    value = Value.FromString(encoded)
    return (value.data, {}) if value.HasField("data") else (encoded, _ENCODED)


def _hash(data: bytes) -> str:
    return base64.b64encode(hashlib.sha256(data).digest()).decode()
