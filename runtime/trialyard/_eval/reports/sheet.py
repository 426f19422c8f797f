"""`ScoreSheet`: the results of a run as they come, kept on disk for its report."""

import json
import pickle
from collections.abc import Iterable, Sequence
from dataclasses import replace

from trialyard._base.scratch import Scratch
from trialyard._eval.reports.building import DEFAULT_THRESHOLD, RunLayout, build_report
from trialyard._eval.reports.figures import Variant
from trialyard._eval.reports.report import Report
from trialyard._store.results import TrialResult, totals_of
from trialyard._store.scores.seat_table import SeatRow, TeamMembers, TrialRow

_UNKNOWN_TEAMS = (
    "Only the orchestrator knows who is in each team, so here a team has no parts, tokens or cost, "
    "and any actor's fallback counts against it. `trialyard report` on its store has them."
)


class ScoreSheet:
    """Gives the report that the store would, for a run that may not be in one.

    `teams` has the teams of each variant, in their order. `tasks` is 0 if it is not known.
    """

    def __init__(
        self,
        run: str,
        variants: Sequence[Variant] = (),
        teams: Sequence[TeamMembers] = (),
        *,
        samples: int = 1,
        tasks: int = 0,
    ) -> None:
        self._layout = RunLayout(id=run, variants=variants, samples=samples, tasks=tasks)
        self._teams = dict(zip(map(_as_json, variants or [{}]), map(dict, teams), strict=False))
        self._has_unknown_teams = False
        self._table = Scratch("trials (task, row)")

    def add(self, results: Iterable[TrialResult]) -> None:
        """Each task, sample and variant has one result, that of its latest attempt."""
        rows = ((result.task, pickle.dumps(self._row(result))) for result in results)
        self._table.write("INSERT INTO trials VALUES (?, ?)", rows)

    def report(self, threshold: float = DEFAULT_THRESHOLD) -> Report:
        rows = self._table.read("SELECT row FROM trials ORDER BY task, rowid")
        trials = (pickle.loads(row) for (row,) in rows)
        report = build_report([self._layout], trials, threshold, None)
        unknown = [_UNKNOWN_TEAMS] if self._has_unknown_teams else []
        return replace(report, warnings=[*unknown, *report.warnings])

    def _row(self, result: TrialResult) -> TrialRow:
        seats = {name: SeatRow(name, "", total, total) for name, total in result.returns.items()}
        for actor, *total in totals_of(result):
            seats[actor].add_totals([total])
        variant = _as_json(result.variant)
        teams, fallbacks = self._teams.get(variant, {}), sum(it.fallbacks for it in seats.values())
        for team, earned in result.team_returns.items():
            if team not in teams:
                self._has_unknown_teams = True
                seats[team] = SeatRow(team, "", earned, earned, fallbacks=fallbacks)
        return TrialRow(
            id=result.id,
            run=self._layout.id,
            label=None,
            scenario=result.scenario,
            task=result.task,
            task_digest=None,
            sample=result.sample,
            variant=variant,
            seed=result.seed,
            outcome=result.outcome and result.outcome.value,
            ticks=result.ticks,
            teams=teams,
            seats=list(seats.values()),
        )


def _as_json(variant: Variant) -> str:
    return json.dumps(variant, default=str)
