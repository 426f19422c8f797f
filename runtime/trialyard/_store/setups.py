"""Setups: the parameters, protos and git commit that many trials have in common."""

import base64
import hashlib
import json
import subprocess
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from google.protobuf.descriptor import FileDescriptor

from trialyard._base.logins import without_logins
from trialyard._core.spec import ActorSpec, DatalogSpec, ParticipantSpec, SourceSpec, TrialSpec

T = TypeVar("T")

_BYTES = ("config", "default_action", "trial_config")
_UNRECORDED = ("address", "root", "where")


@dataclass(frozen=True, eq=False)
class Provenance:
    """Where the code of some trials comes from."""

    root: Path | None = None
    proto_files: tuple[FileDescriptor, ...] = ()

    @cached_property
    def protos(self) -> str:
        """The key of these proto files in a store. Files that turn up later join them."""
        if not self.proto_files:
            return uuid.uuid4().hex  # nothing says that another process means the same files
        return digest(*(file.serialized_pb for file in with_imports(self.proto_files)))

    @cached_property
    def commit(self) -> tuple[str | None, bool | None]:
        """The git commit, and whether tracked files differ from it."""
        command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
        try:
            status = subprocess.run(
                command,
                cwd=self.root,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=5,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return None, None
        lines = status.stdout.decode(errors="replace").splitlines()
        commit = next((line.split()[-1] for line in lines if line.startswith("# branch.oid")), "")
        return (commit, any(line[0] != "#" for line in lines)) if commit.isalnum() else (None, None)


@dataclass(frozen=True, slots=True)
class Origin:
    """How a trial relates to others."""

    run: str | None = None
    label: str | None = None
    parent: str | None = None
    parent_tick: int | None = None


def with_imports(files: Iterable[FileDescriptor]) -> Iterator[FileDescriptor]:
    """Yield each file once, after those that it imports."""
    seen: set[str] = set()

    def visit(file: FileDescriptor) -> Iterator[FileDescriptor]:
        if file.name not in seen:
            seen.add(file.name)
            for imported in file.dependencies:
                yield from visit(imported)
            yield file

    for file in files:
        yield from visit(file)


def digest(*parts: bytes) -> str:
    return hashlib.blake2b(b"\0".join(parts), digest_size=16).hexdigest()


def spec_to_json(spec: TrialSpec) -> str:
    """Encode a spec. Its field names are part of the store's format: add, but never rename."""
    fields = asdict(spec)
    for seat in (fields["environment"], *fields["actors"]):
        if seat["reuse"]:  # left out, so that every release encodes the same setup alike
            del seat["reuse"]
    for source in fields["sources"]:
        for key in _UNRECORDED:
            del source[key]
    return without_logins(json.dumps(fields, default=lambda data: base64.b64encode(data).decode()))


def spec_from_json(text: str) -> TrialSpec:
    fields = json.loads(text)
    fields["environment"] = restored(ParticipantSpec, fields["environment"])
    fields["actors"] = [restored(ActorSpec, each) for each in fields["actors"]]
    fields["sources"] = [restored(SourceSpec, each) for each in fields["sources"]]
    fields["datalog"] = restored(DatalogSpec, fields["datalog"])
    return restored(TrialSpec, fields)


def restored(kind: type[T], stored: dict[str, Any]) -> T:
    """Build a dataclass from its JSON, ignoring any keys that a later release has added."""

    def value(key: str) -> Any:
        if key in _BYTES and stored[key] is not None:
            return base64.b64decode(stored[key])
        return tuple(stored[key]) if isinstance(stored[key], list) else stored[key]

    return kind(**{key: value(key) for key in stored.keys() & vars(kind)["__dataclass_fields__"]})
