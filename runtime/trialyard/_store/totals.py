"""A trial's totals: what its actors report of their models, and the rows of the table `totals`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Final

from trialyard._base.errors import UsageError
from trialyard._core.ticks import DEFAULT, REPORT_KEY, Tick
from trialyard._spaces.space import DECODE_ERRORS
from trialyard._spaces.values import decode_part
from trialyard._store.results import Total, TrialResult, totals_of

MODEL: Final = "model"
SERVER: Final = "server"

_ENCODED_KEY = REPORT_KEY.encode()
_SPENDING = ("model", "error", "retries", "tokens", "cost")
_REPORTED = frozenset([*_SPENDING, "fallback", "blame", "failed", "warning", "draft"])
"""The keys that are read. The others hold the conversation, and are most of a report."""
_LONGEST_TEXT = 2_000
_MOST = 2**63


@dataclass(frozen=True, slots=True)
class ModelReport:
    """The entry "llm" of one action's info. What is missing or malformed there is empty here."""

    model: str
    error: str
    retries: int
    prompt: int
    completion: int
    cost: float | None
    blame: str
    """If the action was a fallback, `MODEL` or `SERVER`."""
    warning: str
    draft: bytes | None
    """The info of a turn under way, which counts only if no later report takes its place."""


class ModelUse:
    """The sums of one actor's reports."""

    def __init__(self) -> None:
        self.model = ""
        self.retries = self.prompt = self.completion = 0
        self.cost: float | None = None
        self.fallbacks = Counter[str]()
        self.unplayed = 0
        """How many of the reports are recorded with no action."""

    def add_spending(self, report: ModelReport) -> None:
        self.model = report.model or self.model
        self.retries += report.retries
        self.prompt += report.prompt
        self.completion += report.completion
        if report.cost is not None:
            self.cost = (self.cost or 0.0) + report.cost

    def totals(self, actor: str, absences: int = 0) -> list[Total]:
        """`absences` are the turns on which the seat sent nothing, which count as the server's."""
        blamed = self.fallbacks + Counter({SERVER: absences})
        totals = [Total(actor, "fallbacks", name, float(count)) for name, count in blamed.items()]
        if self.prompt or self.completion:
            totals.append(Total(actor, "tokens", "prompt", float(self.prompt)))
            totals.append(Total(actor, "tokens", "completion", float(self.completion)))
        if self.cost is not None:
            totals.append(Total(actor, "cost", "", self.cost))
        if self.unplayed:
            totals.append(Total(actor, "unplayed", "", float(self.unplayed)))
        return totals


def read_report(info: bytes) -> ModelReport | None:
    """Return the report in an action's info, if there is one. Any actor may send anything there."""
    if info.find(_ENCODED_KEY) < 0:  # other side data is not worth decoding
        return None
    try:
        report: Any = decode_part(info, REPORT_KEY, _REPORTED)
    except (UsageError, *DECODE_ERRORS):
        return None
    if report is None:
        return None
    tokens, cost = report.get("tokens"), report.get("cost")
    return ModelReport(
        model=_text(report, "model"),
        error=_text(report, "error"),
        retries=_count(report, "retries"),
        prompt=_count(tokens, "prompt"),
        completion=_count(tokens, "completion"),
        cost=float(cost) if type(cost) in (int, float) and 0 <= cost < _MOST else None,
        blame=_blame(report) if _entry(report, "fallback", bool) else "",
        warning=_text(report, "warning"),
        draft=_entry(report, "draft", bytes),
    )


def fallbacks_in(tick: Tick) -> Iterable[tuple[int, str]]:
    """Yield each actor that fell back on a recorded tick, and who is to blame."""
    for who, info in (tick.action_info or {}).items():
        is_not_own = tick.statuses[who] == DEFAULT or who in (tick.corrections or ())
        if is_not_own and (report := read_report(info)) and report.blame:
            yield who, report.blame


def parts_of(result: TrialResult) -> dict[str, dict[str, float]]:
    """Return the total of each part, for each actor that got a named reward."""
    parts: dict[str, dict[str, float]] = {}
    for total in totals_of(result):
        if total.kind == "part":
            parts.setdefault(total.actor, {})[total.name] = total.value
    return parts


def total_rows(key: int, result: TrialResult) -> list[tuple[Any, ...]]:
    if not totals_of(result):
        return []
    positions = {name: position for position, name in enumerate(result.returns)}
    return [(key, positions[actor], *rest) for actor, *rest in totals_of(result)]


def _blame(report: dict[str, Any]) -> str:
    """Release 1 names nobody. Its last failed try tells: a server's failure has no answer."""
    if (named := _text(report, "blame")) in (MODEL, SERVER):
        return named
    failed = _entry(report, "failed", list)
    return SERVER if failed and _entry(failed[-1], "answer", str) is None else MODEL


def _entry(report: object, key: str, kind: type) -> Any:
    value = report.get(key) if isinstance(report, dict) else None
    return value if type(value) is kind else None


def _count(report: object, key: str) -> int:
    return min(max(_entry(report, key, int) or 0, 0), _MOST)


def _text(report: object, key: str) -> str:
    return (_entry(report, key, str) or "")[:_LONGEST_TEXT]
