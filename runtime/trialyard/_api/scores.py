"""`trialyard.score`."""

import os
import warnings
from collections.abc import Callable
from typing import Any

from trialyard._base import background
from trialyard._base.settings import Settings
from trialyard._eval.scoring.results import ScoreResult, problems_of
from trialyard._eval.scoring.scoring import Scoring
from trialyard._run.runner import Runner


def score(
    run: str | None = None,
    scorer: str | Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    again: bool = False,
    parallel: int | None = None,
    store: str | os.PathLike[str] | None = None,
    project: str | os.PathLike[str] | None = None,
) -> ScoreResult:
    """Score a recorded run, by default the latest, and keep the scores as notes.

    `scorer` is the name of one that the project lists, or a function. Its notes are named after
    it, or else `name`. Trials that have them are skipped, unless `again` replaces them. A trial on
    which it fails stays unscored, and draws a warning.
    """
    runner = Runner(Settings.read(), project, store=store, record=False)
    scoring = Scoring(runner, run, scorer, name=name, parallel=parallel, again=again)
    background.wait_or_cancel(scoring.run())
    for problem in problems_of(scoring.result):
        warnings.warn(problem, stacklevel=2)
    return scoring.result
