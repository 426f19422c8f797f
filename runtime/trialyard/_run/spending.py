"""What a run's language models have used, and the check of its `max_cost`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import UsageError
from trialyard._core.spec import ActorSpec
from trialyard._hosted.llm.settings import is_model
from trialyard._project import Project
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._store.results import Total


@dataclass(slots=True)
class Spending:
    """The tokens and the cost of some trials."""

    prompt: int = 0
    completion: int = 0
    cost: float | None = None
    unpriced: bool = False
    """Whether some of the tokens had no price."""
    priced_trials: int = 0

    def __bool__(self) -> bool:
        return bool(self.prompt or self.completion) or self.cost is not None

    def add(self, totals: Sequence[Total]) -> None:
        """Add the totals of one trial."""
        priced = {each.actor for each in totals if each.kind == "cost"}
        self.priced_trials += bool(priced)
        for actor, kind, name, value in totals:
            if kind == "cost":
                self.cost = (self.cost or 0.0) + value
            elif kind == "tokens":
                self.prompt += int(value) if name == "prompt" else 0
                self.completion += int(value) if name == "completion" else 0
                self.unpriced |= actor not in priced

    def has_reached(self, limit: float | None, under_way: int = 0) -> bool:
        """Each trial that is `under_way` is expected to cost the mean so far."""
        if limit is None or self.cost is None:
            return False
        cost = self.cost + under_way * self.cost / self.priced_trials
        return cost >= limit or math.isclose(cost, limit)  # ten times 0.1 is below 1

    def to_json(self) -> dict[str, Any]:
        """Empty if no model was used."""
        tokens = {"prompt": self.prompt, "completion": self.completion}
        return {"tokens": tokens, "cost": self.cost} if self else {}


def checked_max_cost(limit: object) -> float | None:
    if limit is None:
        return None
    if isinstance(limit, bool) or not (isinstance(limit, Real) and 0 < float(limit) < math.inf):
        raise UsageError(f"--max-cost, or max_cost=, is a number above 0, not {limit!r:.80}.")
    return float(limit)


def require_price(arms: Iterable[TrialOptions], planner: Planner) -> None:
    """Raise `UsageError` if these trials are known to have no cost."""
    for arm in arms:
        project = planner.project_for(arm)
        if any(_may_have_price(seat, project) for seat in planner.plan(arm).spec.players):
            return
    raise UsageError(
        "--max-cost, or max_cost=, would have no effect, since no seat has a price. Give the model "
        "`price: {prompt: P, completion: C}` in cogment.yaml."
    )


def _may_have_price(seat: ActorSpec, project: Project) -> bool:
    if (listed := project.listed(seat)) and listed.model and listed.model.price:
        return True
    # A service has a project of its own.
    return seat.endpoint != LOCAL and not is_model(seat.implementation)
