"""Setups: the parameters, protos and git commit that many trials have in common."""

import base64
import hashlib
import json
import re
import subprocess
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.message import Message

from trialyard._base.endpoints import CLIENT, LOCAL
from trialyard._base.secrets.arguments import has_secrets, masked
from trialyard._base.secrets.logins import without_logins
from trialyard._base.secrets.values import MASK
from trialyard._base.text import sorted_json
from trialyard._config.nodes import from_python
from trialyard._config.problems import ProblemList
from trialyard._core.spec import (
    ActorSpec,
    CoachSpec,
    DatalogSpec,
    ParticipantSpec,
    SourceSpec,
    TrialSpec,
)
from trialyard._spaces.space import VALUE
from trialyard._spaces.type_notes import notes_in
from trialyard._spaces.written import read_message, written_form
from trialyard._store.decoding import Types
from trialyard._store.samples import SampleKey

T = TypeVar("T")
Seat = TypeVar("Seat", bound=ParticipantSpec)

_BYTES = ("config", "default_action", "trial_config")
_DIRECTORY_TOKEN = re.compile(r'(?<=[?&]__authentication-token=)(?:[^&\s"\\]|\\.)+')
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
    key: SampleKey = field(default_factory=SampleKey)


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


def masked_spec(spec: TrialSpec) -> TrialSpec:
    """The parameters as they may be kept or shown, with `***` for each secret argument."""
    types = Types()
    seats = {each.name: _masked_seat(each, types) for each in spec.participants}
    if tuple(seats.values()) == spec.participants:
        return spec
    spec = spec.with_players(lambda each: seats[each.name])
    return replace(spec, environment=seats[spec.environment.name])


def with_masked_endpoints(spec: TrialSpec) -> TrialSpec:
    """The parameters with `***` for the authentication token of each discovery endpoint."""

    def hidden(part: Any) -> Any:
        endpoint = without_directory_tokens(part.endpoint)
        return part if endpoint == part.endpoint else replace(part, endpoint=endpoint)

    if all(hidden(each) is each for each in (*spec.participants, spec.datalog)):
        return spec
    players = spec.with_players(hidden)
    return replace(players, environment=hidden(spec.environment), datalog=hidden(spec.datalog))


def without_directory_tokens(text: str) -> str:
    """Mask the authentication token of each discovery endpoint in a text. JSON stays valid."""
    return _DIRECTORY_TOKEN.sub(MASK, text)


def _masked_seat(seat: Seat, types: Types) -> Seat:
    if seat.args:
        seat = replace(seat, args=json.dumps(masked(json.loads(seat.args))))
    config = types.decode(seat.config_type, seat.config)
    if not has_secrets(written := written_form(config)):
        return seat
    if not isinstance(config, Message):
        return replace(seat, config=notes_in(seat.config) + VALUE.encode(masked(written)))
    hidden = from_python(masked(written, typed=True), "")
    message = read_message(type(config)(), hidden, "config", ProblemList())
    return replace(seat, config=message.SerializePartialToString(deterministic=True))


def is_same_setup(one: TrialSpec, other: TrialSpec) -> bool:
    """Whether two specs agree, apart from secrets, addresses, timeouts and the order of keys."""

    def comparable(spec: TrialSpec) -> TrialSpec:
        spec = spec_from_json(spec_to_json(spec))
        spec = spec.with_players(lambda each: _in_order(_without_link(each)))
        environment = _in_order(_without_link(spec.environment))
        return replace(spec, environment=environment, max_inactivity=0)

    return one == other or comparable(one) == comparable(other)


def _without_link(seat: Any) -> Any:
    """A client brings a player of its own, so an open seat stays one."""
    endpoint = CLIENT if seat.endpoint == CLIENT else LOCAL
    return replace(
        seat, endpoint=endpoint, connection_timeout=0, start_timeout=0, response_timeout=0
    )


def _in_order(seat: Seat) -> Seat:
    def ordered(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: ordered(value[key]) for key in sorted(value)}
        return list(map(ordered, value)) if isinstance(value, list) else value

    seat = replace(seat, args=sorted_json(seat.args))
    config = Types().decode(seat.config_type, seat.config)
    return replace(seat, config=VALUE.encode(ordered(config))) if type(config) is dict else seat


def spec_to_json(spec: TrialSpec) -> str:
    """Encode a spec, masked. Its field names are part of the store's format: never rename one."""
    spec = with_masked_endpoints(masked_spec(spec))
    return without_logins(json.dumps(spec, default=_stored_form))


def _stored_form(part: Any) -> object:
    """The JSON of bytes, or of one dataclass of a spec. `asdict` would copy every value."""
    if not is_dataclass(part):
        return base64.b64encode(part).decode()
    fields = {name: getattr(part, name) for name in part.__dataclass_fields__}
    if isinstance(part, TrialSpec):
        del fields["briefing"]
        if not part.public_picture:
            del fields["public_picture"]
        if part.logged_by is None:
            del fields["logged_by"]
        for key in ("teams", "coaches"):
            if not fields[key]:
                del fields[key]
    elif isinstance(part, ParticipantSpec):
        if part.reuse:  # left out, so that every release encodes the same setup alike
            del fields["reuse"]
        if not part.record_state:
            del fields["record_state"]
    elif isinstance(part, SourceSpec):
        for key in _UNRECORDED:
            del fields[key]
    return fields


def spec_from_json(text: str) -> TrialSpec:
    fields = json.loads(text)
    fields["environment"] = restored(ParticipantSpec, fields["environment"])
    fields["actors"] = [restored(ActorSpec, each) for each in fields["actors"]]
    fields["coaches"] = [restored(CoachSpec, each) for each in fields.get("coaches", ())]
    fields["sources"] = [restored(SourceSpec, each) for each in fields["sources"]]
    fields["datalog"] = restored(DatalogSpec, fields["datalog"])
    fields["teams"] = {team: tuple(names) for team, names in fields.get("teams", {}).items()}
    return restored(TrialSpec, fields)


def restored(kind: type[T], stored: dict[str, Any]) -> T:
    """Build a dataclass from its JSON, ignoring any keys that a later release has added."""

    def value(key: str) -> Any:
        if key in _BYTES and stored[key] is not None:
            return base64.b64decode(stored[key])
        return tuple(stored[key]) if isinstance(stored[key], list) else stored[key]

    return kind(**{key: value(key) for key in stored.keys() & vars(kind)["__dataclass_fields__"]})
