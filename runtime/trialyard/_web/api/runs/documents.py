"""A run's progress, report and ranking, as the page shows them.

A figure comes with `trials`: the query of the list of trials that are behind it.
"""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.figures import figure
from trialyard._eval.failures import FailureGroup
from trialyard._eval.reports.building import LABELS
from trialyard._eval.reports.figures import Comparison, Group
from trialyard._eval.reports.report import Report
from trialyard._eval.reports.task_scores import ScoresByTask
from trialyard._eval.reports.wording import Grid, Wording
from trialyard._eval.tournaments import Games, lineup_count, why_unrated
from trialyard._project import Text
from trialyard._run.resuming.stored_runs import KEPT_OUTCOMES
from trialyard._run.tasks.variants import variant_value
from trialyard._store.queries import RUNNING
from trialyard._store.reader import Store
from trialyard._store.reads.documents import moment
from trialyard._store.scores.run_table import RunCounts, RunRow, has_writer

Json = dict[str, Any]

TASKS_PER_PAGE = 20
_STRETCHES = 60
_MOST_SERIES = 8
_LONGEST_MESSAGE = 400
_QUIET_SECONDS = 60
"""A process may stay open long after it has given a run up."""


def progress_of(store: Store, run: RunRow, counts: RunCounts) -> Json:
    details = run.details
    played = sum(counts.outcomes.get(each, 0) for each in KEPT_OUTCOMES)
    labels = lineup_count(details) if run.kind == "tournament" else counts.labels or 1
    plays = (details.get("samples") or 1) * (len(details.get("variants") or ()) or 1) * labels
    planned = max((details.get("count") or 0) * plays, sum(counts.outcomes.values()))
    is_recent = time.time() - (counts.last_active or 0) < _QUIET_SECONDS
    has_end = bool(details.get("count"))
    if has_end and played == planned:
        state = "done"
    elif RUNNING in counts.outcomes or (details and is_recent and has_writer(store, counts)):
        state = RUNNING
    else:
        state = "done" if played == planned > 0 else "unfinished"
    return {
        "id": run.id,
        "kind": run.kind,
        "state": state,
        "started": moment(run.started),
        "scenarios": counts.scenarios or [it for it in [details.get("scenario")] if it],
        "tag": details.get("tag"),
        "entrants": list(details.get("entrants", ())),
        "varies": list(next(iter(details.get("variants") or ()), ())),
        "seed": details.get("seed"),
        "played": played,
        "planned": planned if has_end or state != RUNNING else None,
        "outcomes": counts.outcomes,
        "superseded": len(counts.superseded),
    }


def failure_document(group: FailureGroup) -> Json:
    failure = group.latest.failure
    return {
        "kind": failure.kind,
        "participants": sorted(group.participants),
        "entrant": group.entrant,
        "implementation": group.latest.implementation,
        "count": len(group.keys),
        "example": {
            "id": group.latest.id,
            "tick": failure.tick,
            "message": failure.message[:_LONGEST_MESSAGE],
        },
    }


def ranking_document(games: Games) -> Json:
    result = games.result
    ranking = [asdict(each) | {"unrated": why_unrated(each)} for each in result.ranking]
    return result.to_json() | {"ranking": ranking}


class ReportDocument:
    """The tables of `trialyard report`, with the way from each figure to its trials."""

    def __init__(self, run: RunRow, report: Report, by_task: ScoresByTask) -> None:
        self._run, self._report, self._by_task = run, report, by_task
        self._wording = Wording(report, flags=None)
        self._played: Json = {"run": run.id, "only": "played", "score": report.score}

    def to_json(self, actor: str | None, sort: str, page: int) -> Json:
        """`actor` chooses the groups of the chart and of the tasks. `sort` is a group's number."""
        report, wording = self._report, self._wording
        if not report.groups:
            return {"tables": []}
        actors = list(dict.fromkeys(each.actor for each in report.groups))
        if actor is not None and actor not in actors:
            raise UsageError(f'The run has no actor "{actor:.80}". It has: {", ".join(actors)}.')
        needs_choice = len(actors) > 1 and len(report.groups) > len(actors)
        actor = actor or (self._varied(actors) if needs_choice else None)
        shown = [i for i, each in enumerate(report.groups) if actor in (None, each.actor)]
        grids = wording.means(), wording.passes(), wording.parts(), wording.spending()
        tables = [self._of_groups(grid) for grid in grids if grid]
        tables[0]["spreads"] = [[each.mean, each.interval] for each in report.groups]
        scored = [each for each in shown if report.groups[each].tasks]
        trials, means = self._by_task.over_time(scored[:_MOST_SERIES], _STRETCHES)
        return {
            "measure": wording.measure,
            "score": report.score,
            "threshold": report.threshold,
            "tables": tables,
            "remarks": wording.remarks(),
            "warnings": report.warnings,
            "comparisons": self._comparisons() if report.comparisons else None,
            "actors": actors if needs_choice else [],
            "actor": actor,
            "over_time": {
                "trials": trials,
                "series": list(zip(map(self._name, scored), means, strict=False)),
                "left_out": len(scored) - len(means),
            },
            "tasks": self._tasks(shown, sort, page),
        }

    def _varied(self, actors: list[str]) -> str:
        paths = (path.split(".") for path in self._report.groups[0].variant)
        seats = (path[1] for path in paths if path[0] == "actors" and path[1:])
        return next((each for each in seats if each in actors), actors[0])

    def _name(self, index: int) -> str:
        group = self._report.groups[index]
        return self._wording.name(group.variant) or group.actor

    def _trials(self, group: Group) -> Json:
        variant = dict(group.variant)
        label = variant.pop(LABELS.get(self._run.kind, ""), None)
        values = [f"{path}={_written(path, value)}" for path, value in variant.items()]
        return self._played | {"label": label, "variant": values, "actor": group.actor}

    def _of_groups(self, grid: Grid) -> Json:
        rows = zip(self._report.groups, grid.rows, strict=True)
        sort = "return" if self._report.score is None else "score"
        cells = [self._cells(grid, *each, sort) for each in rows]
        return {"headings": grid.headings, "rows": cells}

    def _cells(self, grid: Grid, group: Group, row: list[str], sort: str) -> list[Json]:
        """A count leads to what it counts, and any other figure to all the group's trials."""
        counts: dict[str, Json] = {
            ">Trials": {},
            ">Failed": {"outcome": "failed"},
            ">Unscored": {"only": "unscored"},
            ">Fallbacks": {"only": "fallbacks"},
            ">Higher": {"only": "higher", "sort": sort},
            ">Lower": {"only": "lower", "sort": sort},
        }
        trials, others = self._trials(group), {"sort": sort}
        return [
            _cell(text, None if it in counts and text == "0" else trials | counts.get(it, others))
            for it, text in zip(grid.headings, row, strict=True)
        ]

    def _comparisons(self) -> Json:
        wording, comparisons = self._wording, self._report.comparisons
        grid = wording.differences()
        rows = [
            self._cells(grid, each.groups[0], row, sort="task")
            for each, row in zip(comparisons, grid.rows, strict=True)
        ]
        return {
            "headings": grid.headings,
            "rows": rows,
            "spreads": [[each.difference, each.interval] for each in comparisons],
            "verdicts": [*map(wording.verdict, comparisons), *wording.cautions()],
            "widest": list(map(self._widest, wording.widest_comparisons())),
        }

    def _widest(self, comparison: Comparison) -> Json:
        grid, (own, baseline) = self._wording.tasks(comparison), comparison.groups
        both = self._played | {"actor": own.actor}
        columns = both, self._trials(baseline), self._trials(own), both
        rows = [
            [_cell(text, it | {"task": row[0]}) for text, it in zip(row, columns, strict=True)]
            for row in grid.rows
        ]
        title = self._wording.tasks_heading(comparison)
        return {"title": title, "headings": grid.headings, "rows": rows}

    def _tasks(self, shown: list[int], sort: str, page: int) -> Json:
        by_task, columns = self._by_task, {"task": None} | {str(each): each for each in shown}
        if (name := sort.removeprefix("-")) not in columns:
            raise UsageError(f'Tasks cannot be sorted by "{name:.80}". Try: {", ".join(columns)}.')
        order = by_task.in_order(columns[name], sort.startswith("-"))
        queries = {each: self._trials(self._report.groups[each]) for each in shown}

        def cells(index: int) -> Iterator[Json]:
            task = by_task.names[index]
            yield _cell(task, self._played | {"task": task})
            for group, trials in queries.items():
                mean = by_task.mean(group, index)
                yield _cell("-" if mean is None else figure(mean), trials | {"task": task})

        start = (page - 1) * TASKS_PER_PAGE
        return {
            "headings": ["Task", *(f">{self._name(each)}" for each in shown)],
            "sorts": list(columns),
            "rows": [list(cells(each)) for each in order[start : start + TASKS_PER_PAGE]],
            "total": len(order),
            "per_page": TASKS_PER_PAGE,
        }


def _cell(text: str, trials: Json | None) -> Json:
    return {"text": text, "trials": trials}


def _written(path: str, value: Any) -> str:
    """A variant's value as `--variant` takes it, without quotes where none are needed."""
    is_word = isinstance(value, str) and re.fullmatch(r"\w[\w./-]*", value)
    if is_word and variant_value(path, Text(value)) == value:
        return str(value)
    return json.dumps(value, ensure_ascii=False)
