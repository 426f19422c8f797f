"""`trialyard.report`."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from trialyard._base.errors import UsageError
from trialyard._base.locations import default_store
from trialyard._eval.reports.building import DEFAULT_THRESHOLD
from trialyard._eval.reports.page.document import write_page
from trialyard._eval.reports.report import Report
from trialyard._eval.reports.stored import stored_report
from trialyard._store.reader import Store


def report(
    *runs: str | Iterable[str],
    store: str | os.PathLike[str] | None = None,
    project: str | os.PathLike[str] | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    score: str | None = None,
    html: str | os.PathLike[str] | None = None,
) -> Report:
    """Report recorded runs, by their ids or prefixes. By default it is the latest.

    Several are compared with the first, on the tasks that they share. A return of at least
    `threshold` is a pass. `score` names the notes to use in place of returns. `html` is a file
    to write the report to, as one page with charts and transcripts.
    """
    with Store(default_store(project) if store is None else store) as opened:
        found = stored_report(opened, _ids(runs), threshold, score)
        if html is not None:
            write_page(found, opened, Path(html))
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=2)
    return found


def _ids(runs: Iterable[object]) -> list[str]:
    ids = []
    for run in runs:
        for each in run if isinstance(run, Iterable) and not isinstance(run, str) else [run]:
            if not isinstance(each, str):
                raise UsageError(
                    f"A run is named by its id, not by a {type(each).__name__}. "
                    "With none, the latest is reported."
                )
            ids.append(each)
    return ids
