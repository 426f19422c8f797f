"""Orders for a part of a vector's rows, and one step from those of its parts."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from trialyard._sessions.vector.steps import CheckedStep, Orders, VectorSeat, View
from trialyard._spaces.rows.arrays import joined, layout, row_value, take
from trialyard._spaces.rows.masks import Masks, put_masks


def orders_for(orders: Orders, rows: slice) -> Orders:
    actions = [take(each, rows) for each in orders.actions]
    last = None if orders.last is None else orders.last[rows]
    return Orders(actions, orders.asked[:, rows], orders.live[rows], last)


def joined_steps(steps: Sequence[CheckedStep], seats: Sequence[VectorSeat]) -> CheckedStep:
    """Lay the rows of these steps end to end."""
    if len(steps) == 1:
        return steps[0]
    counts = [step.rewards.shape[1] for step in steps]
    views = zip(seats, *(step.views for step in steps), strict=True)
    parts = [(s.rewards, s.rewarded, s.terminated, s.truncated, s.acting) for s in steps]
    whole = CheckedStep(
        [_joined_views(seat, own, counts) for seat, *own in views],
        *(np.concatenate(arrays, 1) for arrays in zip(*parts, strict=True)),  # type: ignore[arg-type]
    )
    if any(step.seen is not None for step in steps):
        seen = [np.ones_like(step.acting) if step.seen is None else step.seen for step in steps]
        whole.seen = np.concatenate(seen, 1)
    start = 0
    for step, count in zip(steps, counts, strict=True):
        whole.failures |= {start + row: fault for row, fault in step.failures.items()}
        whole.has_turns |= step.has_turns
        start += count
    return whole


def _joined_views(seat: VectorSeat, views: Sequence[View], counts: Sequence[int]) -> View:
    """Some parts may have as arrays what others have row by row."""
    whole, parts = View(None), list(zip(views, counts, strict=True))
    whole.has_mask = any(view.has_mask for view in views)
    if all(view.observations is not None for view in views):
        whole.observations = joined([view.observations for view in views])
    if any(view.masks for view in views):
        whole.masks = _joined_masks(parts)
    if any(view.exact is not None or layout(view.info) != layout(views[0].info) for view in views):
        whole.exact = [view.shown(seat, row) for view, count in parts for row in range(count)]
    elif views[0].info is not None:
        whole.info = joined([view.info for view in views])
    if any(view.own_observations is not None for view in views):
        whole.own_observations = list(chain.from_iterable(_own_rows(*part) for part in parts))
    if any(view.own_infos is not None for view in views):
        infos = (view.own_infos or [None] * count for view, count in parts)
        whole.own_infos = list(chain.from_iterable(infos))
    return whole


def _joined_masks(parts: Sequence[tuple[View, int]]) -> Masks | None:
    masks, start, size = None, 0, sum(count for _, count in parts)
    for view, count in parts:
        masks = put_masks(masks, np.arange(start, start + count), view.masks, size)
        start += count
    return masks


def _own_rows(view: View, count: int) -> Sequence[Any]:
    if view.own_observations is not None:
        return view.own_observations
    return [row_value(view.observations, row) for row in range(count)]
