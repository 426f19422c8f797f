"""`Columns`: the arrays of a rollout in one flat mapping, to cut and join them all alike."""

from collections.abc import Mapping
from dataclasses import fields

from trialyard._engine.vector.rollout import SeatRollout
from trialyard._spaces.rows.arrays import Array, Path, leaves, tree_of

Columns = dict[Path, Array]
"""Arrays shaped [tick, row, ...]. A path starts with the seat and the field."""

_FIELDS = [field.name for field in fields(SeatRollout)]


def columns_of(seats: Mapping[str, SeatRollout]) -> Columns:
    tree = {name: {each: getattr(seat, each) for each in _FIELDS} for name, seat in seats.items()}
    return dict(leaves(tree))


def seats_of(columns: Columns) -> dict[str, SeatRollout]:
    return {
        name: SeatRollout(**{**dict.fromkeys(_FIELDS), "action_info": {}, **own})
        for name, own in tree_of(columns.items()).items()
    }
