"""`RowState`: where the trial in each row of a vector stands."""

from collections.abc import Sequence

import numpy as np

from trialyard._sessions.vector.steps import Shown, VectorSeat, View
from trialyard._spaces.rows.arrays import Array, Arrays, put, spread
from trialyard._spaces.rows.masks import Masks, put_masks


class RowState:
    """Arrays by row, or by seat and row. A row with no trial is followed too, but is not `live`."""

    def __init__(self, seats: Sequence[VectorSeat], size: int) -> None:
        self.seats = seats
        self.size = size
        self.live = np.zeros(size, bool)
        self.vacant = np.ones(size, bool)
        """The rows that need a reset before the next step."""
        self.has_waits = False
        """Whether the environment says which rows are ready, so that others must wait."""
        self.keys, self.seeds, self.ticks = np.zeros((3, size), np.int64)
        self.returns = np.zeros((len(seats), size))
        self.rewards_resets = False
        """Whether any reset so far has given rewards."""
        self.present, self.acting, self.has_acted = np.zeros((3, len(seats), size), bool)
        """Where a seat is not dismissed, must act now, and has acted in its trial."""
        self.observations: list[Arrays] = [None] * len(seats)
        self.masks: list[Masks | None] = [None] * len(seats)
        self.has_mask = [False] * len(seats)
        self._stepped: list[View] = []
        """The views of the latest step."""
        self._reset: dict[int, tuple[list[View], int]] = {}
        """For each row that was reset since: the views of that reset, and its place in them."""
        self._resets: list[tuple[Array, list[View]]] = []
        """The resets that are not in `_reset` yet, which is filled only if `shown` is called."""

    def clear(self, rows: Array) -> None:
        """Make these rows ready for a reset."""
        self.vacant[rows] = self.ticks[rows] = 0
        for who in range(len(self.seats)):
            self.returns[who][rows] = self.has_acted[who][rows] = 0

    def show_step(self, views: list[View]) -> None:
        self._stepped, self._reset, self._resets = views, {}, []
        self.observations = [view.observations for view in views]
        self.masks = [view.masks for view in views]
        self.has_mask = [view.has_mask for view in views]

    def show_reset(self, rows: Array, views: list[View]) -> None:
        self._resets.append((rows, views))
        for who, view in enumerate(views):
            if view.observations is None:
                pass
            elif self.observations[who] is None:
                self.observations[who] = spread(view.observations, rows, self.size)
            else:
                put(self.observations[who], rows, view.observations)
            if view.masks or self.masks[who]:
                self.masks[who] = put_masks(self.masks[who], rows, view.masks, self.size)
            self.has_mask[who] |= view.has_mask

    def forget_views(self) -> None:
        """Leave the arrays that have been handed out as they are, once the environment is lost."""
        self.show_step([View(None) for _ in self.seats])

    def shown(self, who: int, rows: Array) -> list[Shown]:
        """What a seat was last shown in each of these rows."""
        while self._resets:
            reset, views = self._resets.pop(0)
            self._reset |= {row: (views, place) for place, row in enumerate(reset.tolist())}
        sources = (self._reset.get(row) or (self._stepped, row) for row in rows.tolist())
        return [views[who].shown(self.seats[who], place) for views, place in sources]
