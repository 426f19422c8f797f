"""Trials as episodes for offline learning: one for each seat, with no half transition."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from trialyard._base.figures import counted
from trialyard._core.spec import ActorSpec
from trialyard._spaces.leaves import PRESENT, Leaf, Leaves, add_leaves
from trialyard._spaces.model import ValueType
from trialyard._spaces.shapes import shape_model
from trialyard._store.exports.array_table import ArrayTable, name_of
from trialyard._store.exports.chosen_seats import ChosenSeats, Warn
from trialyard._store.transitions import Transition
from trialyard._store.trial_record import TrialRecord, setup_of

PROPOSALS = "proposed_actions"
_MOST_NAMED = 5


class SeatEpisode(NamedTuple):
    """One seat's part in one trial. It has at least one row, and the last one ends it."""

    trial: TrialRecord
    seat: ActorSpec
    rows: Iterator[Transition]

    @property
    def models(self) -> tuple[ValueType, ValueType]:
        """Of its plain observations and actions. A message carries its own."""
        return shape_model(self.seat.observation_shape), shape_model(self.seat.action_shape)

    @property
    def place_in_run(self) -> tuple[str, int, str]:
        """The trial's task, sample and variant, as arrays can hold them."""
        return self.trial.task or "", self.trial.sample, json.dumps(self.trial.variant)

    def place(self, tick: int) -> str:
        return f'for "{self.seat.name}" at tick {tick} of trial {self.trial.id}'


class SeatEpisodes:
    """The episodes of the chosen seats, and a count of what had to be left out of them."""

    def __init__(self, seats: Iterable[ChosenSeats], on_other_spaces: Warn):
        """`on_other_spaces` is told of the first seat whose spaces are not those of the rest."""
        self._seats = seats
        self._on_other_spaces = on_other_spaces
        self._unanswered = 0

    def __iter__(self) -> Iterator[SeatEpisode]:
        seen: dict[tuple[str, ...], str] = {}
        for chosen in self._seats:
            trial, actors = chosen.trial, chosen.actors
            for seat in setup_of(trial)[0].actors:
                rows = self._whole(trial.transitions(seat.name) if seat.name in actors else ())
                if (first := next(rows, None)) is None:
                    continue
                if len(seen) < 2:
                    seen.setdefault(_spaces(seat), f'"{seat.name}" in trial {trial.id}')
                    if len(seen) == 2:
                        self._on_other_spaces(f"{' and '.join(seen.values())} differ in spaces.")
                yield SeatEpisode(trial, seat, chosen.rewarded(chain([first], rows)))

    def report(self, table: ArrayTable, warn: Warn) -> None:
        """Say what the export lacks."""
        if count := self._unanswered:
            warn(
                f"Left out the last action of {counted(count, 'episode')}, with its "
                "reward: the trial was cut short, and no observation followed."
            )
        if names := [*map(name_of, table.left_out)]:
            listed = ", ".join(names[:_MOST_NAMED]) + ", and more" * (len(names) > _MOST_NAMED)
            warn(f"Left out info that makes no array of numbers: {listed}.")

    def _whole(self, rows: Iterable[Transition]) -> Iterator[Transition]:
        """Drop a cut-off action that has no next observation, and end with the last one kept."""
        latest = None
        for row in rows:
            if row.next_observation is None and row.terminated:
                row.next_observation = row.observation  # no learner looks beyond a terminal state
            elif row.next_observation is None and row.truncated:
                self._unanswered += 1
                continue
            if latest:
                yield latest
            latest = row
        if latest:
            latest.truncated |= not latest.terminated
            yield latest


def part_leaves(parts: Mapping[str, float]) -> Leaves:
    """Return the leaves of a reward's parts. A table has zero where a row lacks one."""
    return {
        ("parts", name): Leaf(np.asarray(each), is_optional=True) for name, each in parts.items()
    }


def proposal_leaves(row: Transition, model: ValueType) -> Leaves:
    """Return the leaves of an action that a coach replaced, with a flag that there is one."""
    leaves: Leaves = {}
    if row.proposed_action is not None:
        add_leaves(leaves, (PROPOSALS,), row.proposed_action, model, is_optional=True)
        leaves[PROPOSALS + PRESENT,] = Leaf(np.asarray(True), is_optional=True)
    return leaves


def _spaces(seat: ActorSpec) -> tuple[str, ...]:
    return (
        seat.observation_shape or seat.observation_type,
        seat.action_shape or seat.action_type,
    )
