"""The diagnostics of a trial: each participant's latencies, timeouts and use of a model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from copy import copy
from math import ceil
from typing import Any

from trialyard._base.secrets.logins import without_logins
from trialyard._core.faults import coach_fell_back
from trialyard._core.rules import Rules
from trialyard._core.spec import CoachSpec, role_of
from trialyard._core.ticks import Tick
from trialyard._core.warnings import TrialWarning, WarningCode
from trialyard._store.results import Total
from trialyard._store.setups import without_directory_tokens
from trialyard._store.totals import ModelUse, fallbacks_in, read_report

_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
_LONGEST_REFUSAL = 500


class Diagnostics:
    """One trial's diagnostics: the rules' meters, and what actors report as "llm" in their info."""

    def __init__(self, rules: Rules, model_seats: Collection[str] = ()) -> None:
        """`model_seats` are known to be language models before they report anything."""
        self.endpoints: dict[str, str] = {}
        """The replica that plays each participant that has several endpoints, by name."""
        self._rules = rules
        self._models: dict[int, ModelUse] = defaultdict(ModelUse)
        self._drafts: dict[int, Callable[[], bytes]] = {}
        self._is_closed = False
        self._refused: Counter[str] = Counter()
        self._last_refusals: dict[str, str] = {}
        for name in model_seats:
            self._models[[each.name for each in rules.participants].index(name)] = ModelUse()

    def note(self, who: int, info: bytes) -> None:
        """Count the model's report in an action's info, if any, after the rules had the action."""
        if self._is_closed or (report := read_report(info)) is None:
            return
        if draft := report.draft:
            self.hold_draft(who, lambda: draft)
            return
        use, meter = self._models[who], self._rules.meters[who]
        use.add_spending(report)
        meter.last_error = report.error or meter.last_error
        name = self._rules.participants[who].name
        if report.warning:
            text = f'"{name}": {report.warning}'
            self._rules.warnings.add(TrialWarning(WarningCode.OTHER, text, name))
        if report.blame and isinstance(self._rules.participants[who], CoachSpec):
            warning = coach_fell_back(name, self._rules.tick.number, report.error)
            self._rules.warnings.add(warning, (who, warning.code))
        tick = self._rules.tick
        if (tick.action_info or {}).get(who) is info:
            if report.blame:  # a late action has been counted already
                use.fallbacks[report.blame] += 1
                self._rules.mark_default(who, report.error)
        elif report.warning:
            return
        elif not any(each is info for each in (tick.coach_info or {}).values()):
            use.unplayed += self._rules.keep_unplayed(who, info)
        self._drafts.pop(who, None)

    def hold_draft(self, who: int, draft: Callable[[], bytes]) -> None:
        """Keep what gives the info of a turn under way, until the seat's next report."""
        if not self._is_closed:
            self._drafts[who] = draft

    def close(self) -> None:
        """Take the drafts of unfinished turns as final: a hard end waits for no seat's report."""
        for who in sorted(self._drafts):
            self.note(who, self._drafts[who]())
        self._drafts.clear()
        self._is_closed = True

    def note_refused(self, name: str, why: str) -> None:
        """Count an action from outside that was malformed or illegal, and so was not played."""
        self._refused[name] += 1
        self._last_refusals[name] = why[:_LONGEST_REFUSAL]

    def note_replayed(self, tick: Tick, _state: object) -> None:
        """Count what a fork takes over from its parent. It spent no tokens there."""
        if self._rules.replay and self._rules.replay.replays(tick.number):
            for who, blame in fallbacks_in(tick):
                self._models[who].fallbacks[blame] += 1
            for who, _ in tick.unplayed_info:
                self._models[who].unplayed += 1

    def totals(self) -> tuple[Total, ...]:
        """Return the trial's totals so far, in the store's order: by actor, kind and name."""
        rules = self._rules
        if not (rules.ledger.parts or self._models):
            return ()
        totals = []
        coaches = rules.spec.coach_of
        for who, actor in enumerate(rules.spec.actors):
            own = [
                Total(actor.name, "part", part, sums[who])
                for part, sums in rules.ledger.parts.items()
                if who in sums
            ]
            use = self._models.get(who)
            absences = rules.meters[who].absences if use and actor.optional else 0
            if who in coaches and (coach := self._models.get(coaches[who])):
                use = _with_spending(use or ModelUse(), coach)
            if use:
                own += use.totals(actor.name, absences)
            totals += sorted(own)
        return tuple(totals)

    def to_json(self) -> dict[str, dict[str, Any]]:
        """Return the diagnostics by name: the actors in order, any coaches, the environment."""
        described = {}
        for who, seat in enumerate(self._rules.spec.participants):
            meter, use = self._rules.meters[who], self._models.get(who) or ModelUse()
            kind, _, named_model = seat.implementation.partition(":")
            described[seat.name] = {
                "role": role_of(seat),
                "implementation": without_logins(seat.implementation),
                "endpoint": without_directory_tokens(self.endpoints.get(seat.name, seat.endpoint))
                or None,
                "model": use.model or (named_model if kind == "llm" else None),
                "latency": _percentiles(meter.latencies),
                "timeouts": meter.timeouts,
                "defaults_used": meter.defaults,
                "refused_actions": self._refused[seat.name],
                "retries": use.retries,
                "last_error": meter.last_error or self._last_refusals.get(seat.name),
                "tokens": {"prompt": use.prompt, "completion": use.completion},
            }
        return described


def _with_spending(use: ModelUse, coach: ModelUse) -> ModelUse:
    """Return a seat's use of models, with the tokens and the cost of its coach's."""
    both = copy(use)
    both.prompt += coach.prompt
    both.completion += coach.completion
    both.unplayed += coach.unplayed
    if coach.cost is not None:
        both.cost = (use.cost or 0.0) + coach.cost
    return both


def _percentiles(latencies: Iterable[float]) -> dict[str, float | None]:
    ranked = sorted(latencies)
    return {
        name: round(ranked[ceil(len(ranked) * percent / 100) - 1], 6) if ranked else None
        for name, percent in _PERCENTILES.items()
    } | {"samples": len(ranked)}
