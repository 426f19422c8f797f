"""`Scoring`: one scorer's pass over a run, many trials at once and in level memory."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.figures import without_numbers
from trialyard._base.loops import is_from_outside
from trialyard._base.secrets.redaction import redact
from trialyard._base.threads import SerialExecutor
from trialyard._base.tracebacks import fault_of
from trialyard._eval.scoring.results import ScoreResult
from trialyard._eval.scoring.scorers import FunctionScorer, NoScore, Scorer, ScorerDown, TrialNotes
from trialyard._eval.scoring.signatures import signature, signature_start, signatures_on
from trialyard._project.scorers import JudgeSettings
from trialyard._run.resuming.stored_runs import find_run
from trialyard._run.runner import Runner
from trialyard._run.runs import trials_at_once
from trialyard._store.note_table import NewNote, checked_name
from trialyard._store.reader import Store
from trialyard._store.scores.backlog import Backlog
from trialyard._store.scores.counting import Exclusion
from trialyard._store.scores.notes import add_notes
from trialyard._store.trial_record import TrialRecord

log = logging.getLogger("trialyard")

_PAGE = 64
_KINDS_KEPT = 20
_LONGEST_NAME = 80  # it is part of the author of its notes


class Scoring:
    """Scores the trials of a run that lack scores. What is done is committed as it goes.

    With `again`, the scorer's earlier notes on the run are deleted when the first new score is
    committed. So old and new scores never mix, and a scorer that cannot work destroys nothing.
    """

    def __init__(
        self,
        runner: Runner,
        run: str | None,
        scorer: str | Callable[..., Any] | None,
        *,
        name: str | None = None,
        parallel: int | None = None,
        again: bool = False,
    ) -> None:
        """Check the arguments, import the scorer and count the trials. Raises `UsageError`."""
        self._limits = limits = runner.settings.limits
        self._parallel = (
            parallel if parallel is None else trials_at_once(parallel, "parallel", limits)
        )
        if scorer is None:
            raise UsageError("Say what scores the trials: scorer= is a name or a function.")
        code = runner.planner.project.scorer(scorer) if isinstance(scorer, str) else scorer
        name = _name_of(scorer) if name is None else name
        checked_name(name, "A scorer's name", _LONGEST_NAME)
        self._author = signature(name, code, isinstance(scorer, str))
        self._path = runner.find_store()
        with Store(self._path) as store:
            if (run := find_run(store, run)) is None:
                raise UsageError(f"{store.path} holds no run to score. `trialyard run` plays one.")
            self._backlog = backlog = Backlog(store, run, name, again)
            if not again and signatures_on(store, [run], name) - {self._author}:
                log.warning(
                    'Warning: the scorer "%s" has changed since it scored %s, so its old and new '
                    "scores may not compare. --again, or again=True, scores every trial anew.",
                    *(name, run),
                )
        self.total = len(backlog)
        self.result = ScoreResult(
            run=run,
            scorer=name,
            skipped=backlog.noted,
            incomplete=backlog.excluded[Exclusion.INCOMPLETE],
            server_faults=backlog.excluded[Exclusion.SERVER_FAULT],
        )
        self._scorer: Scorer
        if isinstance(code, JudgeSettings):
            from trialyard._eval.scoring.judge import Judge

            self._scorer = Judge(code, name)
        else:
            self._scorer = FunctionScorer(code, name, limits)
        self._again = again
        self._thread = SerialExecutor("trialyard-scores")
        self._unread: deque[TrialRecord] = deque()
        self._reading = asyncio.Lock()
        self._unwritten: deque[list[NewNote]] = deque()
        self._writes: deque[Future[None]] = deque()
        self._kinds: dict[str, dict[str, Any]] = {}

    @property
    def trials(self) -> int:
        """How many have been dealt with so far."""
        return self.result.scored + self.result.failed + self.result.declined

    @property
    def failed(self) -> int:
        return self.result.failed

    async def run(self) -> ScoreResult:
        """Score the trials. If this is cancelled, `result` still tells what was done."""
        async with AsyncExitStack() as stack:
            stack.callback(self._conclude)
            stack.push_async_callback(self._scorer.close)
            stack.callback(self._thread.shutdown)
            store = Store(self._path)
            # From here on only the thread uses the store, so this comes after every commit.
            stack.push_async_callback(self._thread.run, store.close)
            stack.push_async_callback(self._thread.run, self._commit, store)
            try:
                async with asyncio.TaskGroup() as tasks:
                    for _ in range(min(self._parallel or self._scorer.at_once, self.total)):
                        tasks.create_task(self._work(store))
            except ExceptionGroup as errors:
                if not isinstance(error := errors.exceptions[0], ScorerDown):
                    raise error from None
                self.result.stopped = redact(str(error))
        for write in self._writes:
            write.result()
        return self.result

    async def _work(self, store: Store) -> None:
        while record := await self._next(store):
            if notes := await self._notes_on(record):
                self._unwritten.append(notes)
                # Asked for at once, since an async scorer may keep the loop from any timer. While
                # the thread commits, scores gather into the next batch.
                self._writes.append(self._thread.submit(self._commit, store))
            while self._writes and self._writes[0].done():
                self._writes.popleft().result()
            await asyncio.sleep(0)  # for Ctrl-C, if the scorer never waits

    async def _next(self, store: Store) -> TrialRecord | None:
        # A page is read after the commits that are queued, so a slow store holds the scorer back.
        async with self._reading:
            if not self._unread:
                self._unread += await self._thread.run(self._backlog.page, store, _PAGE)
            return self._unread.popleft() if self._unread else None

    async def _notes_on(self, record: TrialRecord) -> list[NewNote]:
        task = asyncio.current_task()
        notes = TrialNotes(record, self.result.scorer, self._author, self._limits)
        try:
            made = notes.with_scores(await self._scorer.score(record, notes))
        except ScorerDown:
            raise
        except NoScore as error:
            self._fail(record, redact(str(error)), "", error.kind)
        except BaseException as error:
            if (task and task.cancelling()) or is_from_outside(error, task):
                raise
            fault = fault_of(error)
            # Messages often quote the trial, so failures in one place are of one kind.
            places = [line for line in fault.traceback.splitlines() if line.startswith("  File ")]
            self._fail(record, fault.message, fault.traceback, type(error).__name__, *places)
        else:
            self.result.declined += not made
            return made
        return []

    def _fail(
        self, record: TrialRecord, message: str, traceback: str, kind: str, *places: str
    ) -> None:
        self.result.failed += 1
        key = "\n".join([without_numbers(kind), *places])
        if key in self._kinds:
            self._kinds[key]["count"] += 1
        elif len(self._kinds) < _KINDS_KEPT:
            first = {"trial": record.id, "message": message, "traceback": traceback}
            self._kinds[key] = first | {"count": 1}

    def _commit(self, store: Store) -> None:
        if batch := [self._unwritten.popleft() for _ in range(len(self._unwritten))]:
            is_first = self._again and not self.result.scored
            earlier = self.result.run, signature_start(self.result.scorer)
            replacing = earlier if is_first else None
            add_notes(store, [note for notes in batch for note in notes], replacing)
            self.result.scored += len(batch)

    def _conclude(self) -> None:
        result = self.result
        result.failures = sorted(self._kinds.values(), key=lambda kind: -kind["count"])
        result.remaining = max(self.total - self.trials, 0)
        result.tokens, result.cost = self._scorer.tokens, self._scorer.cost


def _name_of(scorer: object) -> str:
    name = scorer if isinstance(scorer, str) else getattr(scorer, "__name__", "<lambda>")
    if name == "<lambda>":
        raise UsageError(
            "A scorer is a name from the project, or a function. Give a function that has no name "
            "of its own one for its notes, with name=."
        )
    return str(name)
