"""The reader of `trialyard.v1.Block`: it gives the ticks that `Rules` would have made of a row.

`tape` writes blocks, and says what their entries, forms and cells are.
"""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Final, NamedTuple

import numpy as np

from trialyard._core.cast import cast_of
from trialyard._core.endings import last_extras
from trialyard._core.outcomes import Outcome
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import (
    ACTIVE,
    AWAITED,
    DEFAULT,
    UNAVAILABLE,
    Dismissal,
    Extras,
    ObservationSet,
    Reward,
    Tick,
)
from trialyard._sessions.vector.steps import VectorSeat, View, vector_seat
from trialyard._spaces.rows.arrays import Arrays, row_info, tree_of
from trialyard._spaces.values import encode_choices, encode_value
from trialyard._store.decoding import Types
from trialyard._store.totals import read_report
from trialyard._wire import record_pb2 as stored

# The bits of a seat's flags. PRESENT means that it had not been dismissed before this entry.
PRESENT: Final = 1
SEEN: Final = 2
ACTING: Final = 4
TERMINATED: Final = 8
TRUNCATED: Final = 16

_FORM_NUMBER = np.dtype("<u2")
_CELLS = {"observation": 3, "action": 2}
"""How many cells a part has: an observation, info and choices, or an action and its info."""

_Part = tuple[str, int]
"""The name of a part of an entry, and the seat that it is about."""


def record_type(columns: Sequence[Sequence[Any]]) -> np.dtype[Any]:
    """The packed record of a form, from the path, dtype and shape of each column."""
    fields = [(f"c{at}", dtype, tuple(shape)) for at, (_, dtype, shape) in enumerate(columns)]
    record = np.dtype([("form", _FORM_NUMBER), *fields])
    if record.hasobject:
        raise ValueError("a column holds objects")
    return record


class _Form(NamedTuple):
    """One form of entry."""

    record: np.dtype[Any]
    paths: list[list[Any]]
    cells: list[_Part]


class _Entry(NamedTuple):
    """One entry: its place in the columns of its form, and its own cells."""

    columns: dict[_Part, Arrays]
    place: int
    cells: dict[_Part, list[bytes]]


@lru_cache(64)
def _forms(listed: bytes) -> list[_Form]:
    return [
        _Form(
            record_type(form["columns"]),
            [path for path, _, _ in form["columns"]],
            [(part, who) for part, who in form["cells"]],
        )
        for form in json.loads(listed)
    ]


def _entries(block: stored.Block) -> list[_Entry]:
    forms, data, cells = _forms(block.forms), block.entries, block.cells[:]
    records: dict[int, list[bytes]] = {}
    columns: dict[int, dict[_Part, Arrays]] = {}
    entries, at, cell = [], 0, 0
    while at < len(data):
        number = int.from_bytes(data[at : at + _FORM_NUMBER.itemsize], "little")
        form, alike, own = forms[number], records.setdefault(number, []), {}
        for part in form.cells:
            own[part], cell = cells[cell : cell + _CELLS[part[0]]], cell + _CELLS[part[0]]
        entries.append(_Entry(columns.setdefault(number, {}), len(alike), own))
        alike.append(data[at : (at := at + form.record.itemsize)])
    for number, alike in records.items():
        table = np.frombuffer(b"".join(alike), forms[number].record)
        parts: dict[_Part, list[Any]] = {}
        for place, (part, who, *path) in enumerate(forms[number].paths):
            parts.setdefault((part, who), []).append((tuple(path), table[f"c{place}"]))
        columns[number] |= {part: tree_of(arrays) for part, arrays in parts.items()}
    return entries


def decode_block(chunk: stored.Chunk, spec: TrialSpec, types: Types) -> Iterator[Tick]:
    """Yield the ticks of a chunk that holds a block."""
    block, reader = chunk.block, _Reader(spec, types)
    first, *others = _entries(block)
    tick = Tick(chunk.first_tick, len(spec.actors))
    # What a later block's first entry says of the tick before it is in the previous block.
    reader.show(first, tick, tick if tick.number == 0 else Tick(0, 0))
    for entry in others:
        tick.opened_at = block.opened_at
        if ("flags", 0) not in entry.columns:
            reader.act(entry, tick, block.failed)
            tick.stepped = block.is_stepped
            break
        reader.act(entry, tick, ())
        tick.stepped, following = True, Tick(tick.number + 1, len(spec.actors))
        reader.show(entry, following, tick)
        yield tick
        tick = following
    tick.opened_at = block.opened_at
    if block.outcome:
        reader.end(tick, Outcome(block.outcome))
    if not block.is_continued:
        yield tick


class _Reader:
    """Fills in ticks from the entries of one trial."""

    def __init__(self, spec: TrialSpec, types: Types) -> None:
        self._environment = spec.environment.name
        self._seats = [
            vector_seat(
                each.name,
                each.actor_class,
                types.space(each.observation_type).with_shape(each.observation_shape),
                types.space(each.action_type).with_shape(each.action_shape),
            )
            for each in spec.actors
        ]
        self._remaining: list[int] = []

    def show(self, entry: _Entry, tick: Tick, before: Tick) -> None:
        """Give a tick its observations, and the tick `before` its rewards and dismissals."""
        everyone, columns, place = range(len(self._seats)), entry.columns, entry.place
        flags = [columns["flags", who].item(place) for who in everyone]
        for order, who in sorted((columns["rewarded", who].item(place), who) for who in everyone):
            if order:
                value, name = columns["reward", who].item(place), self._seats[who].name
                reward = Reward(self._environment, before.number, value, 1.0, None, name, (who,))
                before.rewards.append(reward)
        present = [who for who in everyone if flags[who] & PRESENT]
        staying = [who for who in present if not flags[who] & (TERMINATED | TRUNCATED)]
        self._remaining = staying or present
        seen = tick.observations = ObservationSet([None] * len(flags), final=not staying)
        extras: dict[int, Extras] = {}
        for who in present:
            payload, side = self._shown(entry, who, flags[who], who in staying)
            if who not in self._remaining:
                side.outcome = Outcome.TRUNCATED if side.truncated else Outcome.FINISHED
                before.dismissals += (Dismissal(who, payload or b"", side, tick.number),)
                continue
            seen.payloads[who] = payload
            if side.info or side.choices or seen.final:
                extras[who] = side
        seen.extras = extras or None
        asked = [who for who in present if flags[who] & SEEN]
        if staying:
            asked = [who for who in staying if flags[who] & ACTING]
            for who in asked:
                tick.statuses[who] = AWAITED
        if len(asked) < len(self._remaining):
            seen.acting = tuple(asked) if staying else ()

    def act(self, entry: _Entry, tick: Tick, failed: Sequence[int]) -> None:
        for who, seat in enumerate(self._seats):
            if who in failed:
                tick.statuses[who] = UNAVAILABLE
            elif tick.statuses[who] == AWAITED:
                tick.statuses[who] = ACTIVE
                tick.actions[who], info = self._sent(entry, who, seat)
                if info:
                    tick.action_info = (tick.action_info or {}) | {who: info}
                    if (report := read_report(info)) and report.blame:
                        tick.statuses[who] = DEFAULT

    def end(self, tick: Tick, outcome: Outcome) -> None:
        assert tick.observations is not None
        cast = cast_of(self._environment, tuple(seat[:2] for seat in self._seats))
        for who in set(cast.remaining).difference(self._remaining):
            cast = cast.without(who)
        tick.observations.extras = last_extras(tick.observations, outcome, cast)
        tick.statuses = Tick(0, len(self._seats)).statuses

    def _shown(self, entry: _Entry, who: int, flags: int, stays: bool) -> tuple[Any, Extras]:
        side = Extras(terminated=bool(flags & TERMINATED), truncated=bool(flags & TRUNCATED))
        if not flags & SEEN:
            return None, side
        if cells := entry.cells.get(("observation", who)):
            payload, side.info, side.choices = cells[0], cells[1] or None, cells[2] or None
        else:
            seat, find = self._seats[who], entry.columns.get
            view = View(find(("observation", who), {}), find(("masks", who)), find(("info", who)))
            observation, info, choices = view.shown(seat, entry.place)
            payload = seat.observation.space.encode(observation)
            side.info = encode_value(info) if info else None
            side.choices = encode_choices(choices) if choices else None
        if not (stays and flags & ACTING):
            side.choices = None
        return payload, side

    def _sent(self, entry: _Entry, who: int, seat: VectorSeat) -> tuple[bytes, bytes]:
        if cells := entry.cells.get(("action", who)):
            return cells[0], cells[1]
        action = seat.action.value(entry.columns.get(("action", who), {}), entry.place)
        info = row_info(entry.columns.get(("action_info", who)), entry.place)
        return seat.action.space.encode(action), encode_value(info) if info else b""
