"""The Prometheus metrics of an engine. They are counted as trials end, so a tick costs nothing."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sized
from itertools import islice
from math import ceil

from trialyard._core.outcomes import Outcome, TrialState
from trialyard._core.spec import role_of
from trialyard._core.timing import Meter
from trialyard._engine.live_trial import EngineParts, LiveTrial
from trialyard._links.metrics import Family, Labels, unread_events

_ANSWERS_KEPT = 1_000
_QUANTILES = (0.5, 0.9, 0.99)
_UNDER_WAY = (TrialState.PENDING, TrialState.RUNNING, TrialState.TERMINATING)

_LabelValues = tuple[str, ...]


class Metrics:
    """The totals of an engine's ended trials. A scrape adds those of the live ones."""

    def __init__(self, engine: EngineParts, live: Mapping[str, LiveTrial], waiting: Sized) -> None:
        self._waiting = waiting
        self._engine = engine
        self._live = live
        self._labels = Labels()
        self._outcomes: Counter[_LabelValues] = Counter({(each.value,): 0 for each in Outcome})
        self._failures: Counter[_LabelValues] = Counter()
        self._ticks = 0
        self._latencies: dict[_LabelValues, deque[float]] = defaultdict(
            lambda: deque(maxlen=_ANSWERS_KEPT)
        )

    def add(self, trial: LiveTrial) -> None:
        """Count a trial that has just ended."""
        rules = trial.rules
        lost = trial.ended.done() and not trial.ended.cancelled() and trial.ended.exception()
        outcome = trial.ending.outcome if trial.ending and not lost else None
        self._outcomes[((outcome or Outcome.INTERRUPTED).value,)] += 1
        self._ticks += rules.steps
        if rules.failure:
            self._failures[(rules.failure.kind,)] += 1
        for key, meter in self._meters(trial):
            self._latencies[key].extend(meter.latencies)

    def collect(self) -> Iterator[Family]:
        live = self._live.values()
        states = Counter(trial.state for trial in live)
        under_way: dict[_LabelValues, int] = {
            (each.name.lower(),): states[each] for each in _UNDER_WAY
        }
        ticks = self._ticks + sum(trial.rules.steps for trial in live)
        yield Family("trials", "counter", "Trials that have ended.", self._outcomes, ("outcome",))
        yield Family("failures", "counter", "Trials that failed.", self._failures, ("kind",))
        yield Family("live_trials", "gauge", "Trials under way.", under_way, ("state",))
        yield Family("ticks", "counter", "Action sets played.", {(): ticks})
        meaning, labels = "How long the latest answers took.", ("role", "implementation")
        yield Family(
            "latency_seconds", "summary", meaning, self._quantiles(), (*labels, "quantile")
        )
        yield Family("queue_depth", "gauge", "What is waiting.", self._depths(), ("queue",))
        if recorder := self._engine.recorder:
            meaning = "How far the store is behind the trials."
            yield Family("store_lag_seconds", "gauge", meaning, {(): recorder.lag})
            meaning = "What waits for the disk."
            yield Family("store_backlog_bytes", "gauge", meaning, {(): recorder.backlog})

    def _meters(self, trial: LiveTrial) -> Iterator[tuple[_LabelValues, Meter]]:
        for seat, meter in zip(trial.spec.participants, trial.rules.meters, strict=True):
            if meter.latencies:
                yield (role_of(seat), self._labels.of(seat.implementation)), meter

    def _quantiles(self) -> dict[_LabelValues, float]:
        """Return the quantiles of the latest latencies, by role and implementation."""
        answers = defaultdict(list, {key: list(kept) for key, kept in self._latencies.items()})
        share = ceil(_ANSWERS_KEPT / max(len(self._live), 1))  # a scrape holds up the loop
        for trial in self._live.values():
            for key, meter in self._meters(trial):
                answers[key] += islice(reversed(meter.latencies), share)
        quantiles = {}
        for key, seconds in answers.items():
            seconds.sort()
            for quantile in _QUANTILES:
                quantiles[*key, str(quantile)] = seconds[ceil(len(seconds) * quantile) - 1]
        return quantiles

    def _depths(self) -> dict[_LabelValues, float]:
        return {
            ("waiting_trials",): len(self._waiting),
            ("held_trials",): sum(trial.rules.has_backpressure for trial in self._live.values()),
            ("unread_events",): unread_events(self._engine.host),
            ("awaiting_service",): self._engine.services.waiting,
            ("unsent_frames",): self._engine.services.unsent,
        }
