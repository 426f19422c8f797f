"""The scorers that a project lists under `implementations`, and importing them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.extras import require
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList
from trialyard._hosted.llm import settings as llm_settings
from trialyard._hosted.llm.settings import ModelSettings, is_model
from trialyard._project.implementations import read_target
from trialyard._project.imports import import_object

_FOR_PLAYERS: tuple[str, ...] = ("prompt", "system_prompt", "history", "history_length")
_FOR_PLAYERS += ("answer", "pictures", "token_ids", "on_failure")
_JUDGE_KEYS = ("run", "rubric", "actors", *(k for k in llm_settings.KEYS if k not in _FOR_PLAYERS))


@dataclass(frozen=True, slots=True)
class JudgeSettings:
    """The settings of a scorer that is a language model."""

    model: ModelSettings
    rubric: str
    actors: tuple[str, ...]
    """Those to judge, or none for all."""


@dataclass(frozen=True, slots=True)
class ListedScorer:
    """A scorer as the project file describes it."""

    name: str
    target: str
    where: str
    judge: JudgeSettings | None

    def load(self, root: Path, report: ProblemList) -> Callable[..., Any] | JudgeSettings | None:
        """Import it. A mistake goes to the report, and gives None."""
        try:
            if self.judge:
                require("llm", "openai")
                return self.judge
            function: Callable[..., Any] = import_object(root, self.target)
            takes_notes(function)
        except UsageError as error:
            report.add(self.where, f'scorer "{self.name}": {error}')
            return None
        return function


def takes_notes(scorer: object) -> bool:
    """Whether a scorer has the parameter `note`. Raises `UsageError` if it is no scorer."""
    if not callable(scorer) or inspect.isclass(scorer):
        raise UsageError(f"A scorer is a function of a trial's record, not {scorer!r:.80}.")
    try:
        signature = inspect.signature(scorer)
    except ValueError:  # a compiled function may have none
        return False
    keywords = {"note": None} if "note" in signature.parameters else {}
    try:
        signature.bind(None, **keywords)
    except TypeError:
        raise UsageError(
            f"A scorer takes (trial) or (trial, note), but this one takes {signature}."
        ) from None
    return bool(keywords)


def read_scorers(node: Node, report: ProblemList) -> dict[str, ListedScorer]:
    entries = report.entries(node, "scorers")
    return {name: _read(name, entry, report) for name, entry in entries.items()}


def _read(name: str, node: Node, report: ProblemList) -> ListedScorer:
    if not isinstance(node.value, dict):
        node = Node({"run": node}, node.where)
    is_judge = is_model(str(node["run"].value).strip())
    entry = report.section(node, name, _JUDGE_KEYS if is_judge else ["run"])
    run = report.require(entry, "run", f'the scorer "{name}"')
    target = report.read(run, "run", scalars.name if is_judge else read_target, "")
    if not is_judge:
        return ListedScorer(name, target, run.where, None)
    rubric = report.read(
        report.require(entry, "rubric", f'the scorer "{name}"'), "rubric", _rubric, ""
    )
    actors = tuple(report.names(entry["actors"], "actors"))
    judge = JudgeSettings(llm_settings.read_settings(entry, report), rubric, actors)
    return ListedScorer(name, target, run.where, judge)


def _rubric(node: Node) -> str:
    if not (rubric := scalars.name(node)):
        raise scalars.Misfit("is empty. Say what to look for, and on what scale.")
    return rubric
