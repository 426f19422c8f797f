"""`Squad`: the seats that share one player, and so one call for each tick."""

from collections.abc import Awaitable, Sequence
from functools import partial

from trialyard._base.faults import KnownFault
from trialyard._core.faults import bad_action
from trialyard._engine.vector.state import RowState
from trialyard._sessions.vector.policies import PolicyPlayer
from trialyard._sessions.vector.seat_seeds import SeatSeeds
from trialyard._sessions.vector.steps import VectorSeat
from trialyard._sessions.vector.turns import Answer, Moves, Player, Turns
from trialyard._spaces.rows.arrays import Array, Arrays, copied, joined, layout, spread, take

Asked = list[tuple[int, Array]]
"""Seats, each with the rows in which it must act."""


class Squad:
    """Gathers the turns of its seats for their player, and hands out the answer."""

    def __init__(self, player: Player, seats: Sequence[int], size: int, sample: int) -> None:
        self.player = player
        self._offsets = {who: place * size for place, who in enumerate(seats)}
        self._size = size
        self._sample = sample
        self._seeds: SeatSeeds | None = None

    def begin(self, state: RowState, asked: Array) -> None:
        """Start whatever can go on while other squads play. `play` follows."""

    async def play(self, state: RowState, asked: Array, moves: Moves) -> None:
        """Add the actions of its seats, or their failures, where they are `asked`."""
        for call in self._calls(state, asked):
            try:
                answer = await self._ask(state, call)
            except KnownFault as error:
                for who, rows in call:
                    for row in rows.tolist():
                        moves.failures.setdefault(row, {})[who] = error.fault
                continue
            start = 0
            for who, rows in call:
                part, start = slice(start, start + len(rows)), start + len(rows)
                self._hand_out(answer, part, state.seats[who].name, who, rows, moves)

    def _ask(self, state: RowState, call: Asked) -> Awaitable[Answer]:
        player = self.player
        if type(player) is not PolicyPlayer or player.takes_batch:
            return player.act(self._turns(state, call))
        seen, count = [], 0  # the rest of `Turns` is only for a batch
        for who, rows in call:
            whole, count = state.observations[who], count + len(rows)
            seen.append(take(whole, rows) if len(rows) < self._size else copied(whole))
        return player.act_on(joined(seen), count)

    def _calls(self, state: RowState, asked: Array) -> list[Asked]:
        """List the calls to make: one, unless the seats' arrays have different forms."""
        due = [(who, rows) for who in self._offsets if len(rows := asked[who].nonzero()[0])]
        if len(due) < 2 or self.player.takes_plain:
            return [due] if due else []
        calls: dict[object, Asked] = {}
        for who, rows in due:
            form = layout(state.observations[who]), layout(state.masks[who])
            calls.setdefault(form, []).append((who, rows))
        return list(calls.values())

    def _turns(self, state: RowState, call: Asked) -> Turns:
        parts = self._seat_turns(state, *call[0])
        if len(call) > 1:
            others = [self._seat_turns(state, *seat) for seat in call[1:]]
            parts = tuple(map(_joined, zip(parts, *others, strict=True)))
        places, ticks, first, observations, masks = parts
        seeds = partial(self._seeds_of, state.seats, state.seeds.copy(), places)  # it may be kept
        turns = Turns(places, ticks, first, seeds, observations, masks)
        if self.player.takes_plain and (
            not self.player.reads_only_masks or any(state.has_mask[who] for who, _ in call)
        ):
            turns.shown = [each for who, rows in call for each in state.shown(who, rows)]
        return turns

    def _seat_turns(self, state: RowState, who: int, rows: Array) -> tuple[Arrays, ...]:
        """One seat's own copy of each array of `Turns`."""
        places = rows + offset if (offset := self._offsets[who]) else rows
        first, seen, masks = ~state.has_acted[who], state.observations[who], state.masks[who]
        if self.player.takes_plain:
            seen = masks = None
        if len(rows) < self._size:
            return places, state.ticks[rows], first[rows], take(seen, rows), take(masks, rows)
        seen = None if seen is None else copied(seen)
        return places, state.ticks.copy(), first, seen, masks and copied(masks)

    def _seeds_of(self, seats: Sequence[VectorSeat], by_row: Array, places: Array) -> Array:
        """Derive the seats' own seeds at these places, from those of the trials `by_row`."""
        if self._seeds is None:
            names = [seats[who].name for who in self._offsets]
            self._seeds = SeatSeeds(names, self._size, self._sample)
        return self._seeds.of(places, by_row[places % self._size])

    def _hand_out(
        self, answer: Answer, part: slice, name: str, who: int, rows: Array, moves: Moves
    ) -> None:
        """Give one seat its part of an answer."""
        start, is_alone = part.start, len(self._offsets) == 1
        for given, by_seat in ((answer.actions, moves.actions), (answer.info, moves.info)):
            if given is not None:
                own = given if is_alone else take(given, part)
                by_seat[who] = own if len(rows) == self._size else spread(own, rows, self._size)
        if answer.exact is not None:
            moves.exact[who] = dict(zip(rows.tolist(), answer.exact[part], strict=True))
        for model, version in answer.versions.items():
            moves.versions.append((who, rows, model, version))
        for place, fault in answer.failures.items():
            if part.start <= place < part.stop:
                moves.failures.setdefault(rows.item(place - start), {})[who] = fault
        for place, reason in answer.refusals.items():
            if part.start <= place < part.stop:
                moves.refusals.setdefault(rows.item(place - start), bad_action(name, reason))


def _joined(by_seat: Sequence[Arrays]) -> Arrays:
    return None if by_seat[0] is None else joined(by_seat)
