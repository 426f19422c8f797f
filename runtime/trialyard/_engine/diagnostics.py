"""The diagnostics of a trial: each participant's latencies, timeouts and use of a model."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.logins import without_logins
from trialyard._core.rules import Rules
from trialyard._core.spec import ActorSpec
from trialyard._spaces.space import DECODE_ERRORS
from trialyard._spaces.values import decode_value

_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
_LONGEST_TEXT = 2_000
_REPORT_KEY = "llm"
_ENCODED_REPORT_KEY = _REPORT_KEY.encode()


@dataclass(slots=True)
class _ModelUse:
    """What one actor has reported of its calls to a language model."""

    model: str | None = None
    retries: int = 0
    prompt: int = 0
    completion: int = 0


class Diagnostics:
    """One trial's diagnostics: the rules' meters, and what actors report as "llm" in their info."""

    def __init__(self, rules: Rules) -> None:
        self.endpoints: dict[str, str] = {}
        """The replica that plays each participant that has several endpoints, by name."""
        self._rules = rules
        self._models: dict[int, _ModelUse] = {}

    def note(self, who: int, info: bytes) -> None:
        """Count the model's report in an action's info, if any, after the rules had the action."""
        if info.find(_ENCODED_REPORT_KEY) < 0:  # other side data is not worth decoding
            return
        try:  # any actor may send anything here
            report = _entry(decode_value(info), _REPORT_KEY, dict)
        except (UsageError, *DECODE_ERRORS):
            return
        if report is None:
            return
        use, meter = self._models.setdefault(who, _ModelUse()), self._rules.meters[who]
        use.model = _text(report, "model") or use.model
        use.retries += _count(report, "retries")
        use.prompt += _count(report.get("tokens"), "prompt")
        use.completion += _count(report.get("tokens"), "completion")
        meter.last_error = _text(report, "error") or meter.last_error
        in_time = (self._rules.tick.action_info or {}).get(who) is info
        if in_time and _entry(report, "fallback", bool):  # a late action has been counted already
            self._rules.mark_default(who, _text(report, "error"))

    def to_json(self) -> dict[str, dict[str, Any]]:
        """Return the diagnostics by name: the actors in order, then the environment."""
        described = {}
        for who, seat in enumerate(self._rules.spec.participants):
            meter, use = self._rules.meters[who], self._models.get(who) or _ModelUse()
            kind, _, named_model = seat.implementation.partition(":")
            described[seat.name] = {
                "role": "actor" if isinstance(seat, ActorSpec) else "environment",
                "implementation": without_logins(seat.implementation),
                "endpoint": self.endpoints.get(seat.name, seat.endpoint) or None,
                "model": use.model or (named_model if kind == "llm" else None),
                "latency": _percentiles(meter.latencies),
                "timeouts": meter.timeouts,
                "defaults_used": meter.defaults,
                "retries": use.retries,
                "last_error": meter.last_error,
                "tokens": {"prompt": use.prompt, "completion": use.completion},
            }
        return described


def _percentiles(latencies: Iterable[float]) -> dict[str, float | None]:
    ranked = sorted(latencies)
    return {
        name: round(ranked[ceil(len(ranked) * percent / 100) - 1], 6) if ranked else None
        for name, percent in _PERCENTILES.items()
    } | {"samples": len(ranked)}


def _entry(report: object, key: str, kind: type) -> Any:
    value = report.get(key) if isinstance(report, dict) else None
    return value if type(value) is kind else None


def _count(report: object, key: str) -> int:
    return max(_entry(report, key, int) or 0, 0)


def _text(report: object, key: str) -> str:
    return (_entry(report, key, str) or "")[:_LONGEST_TEXT]
