"""A trial as rows for a learner: one for each action."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from trialyard._store.decoding import as_json
from trialyard._store.history import TickRecord


@dataclass(slots=True, kw_only=True)
class Transition:
    """One action of one actor, with its observation, its reward and what followed."""

    trial: str
    tick: int
    actor: str
    observation: Any
    action: Any
    reward: float
    """All that the actor earned from this action until its next one."""
    next_observation: Any = None
    """The one that it next acted on, or its last. None if the trial ended hard before any came."""
    terminated: bool = False
    truncated: bool = False
    """Also true for the last action of a trial that ended hard."""
    info: dict[str, Any] = field(default_factory=dict)
    """That of `next_observation`."""
    action_info: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """The row of `trialyard export OUT.jsonl`."""
        return {each.name: as_json(getattr(self, each.name)) for each in fields(self)}


def transitions(
    trial_id: str, history: Iterable[TickRecord], actors: Collection[str], ended: bool = True
) -> Iterator[Transition]:
    """Yield each row once it is complete. An action counts if the environment received it."""
    latest: dict[str, Transition] = {}
    before_acting = dict.fromkeys(actors, 0.0)
    for record in history:
        for actor in actors:
            row = latest.get(actor)
            if row and actor in record.observations:
                row.next_observation = record.observations[actor]
                row.info = record.info.get(actor, {})
            if row and actor in record.endings:
                row.terminated, row.truncated = record.endings[actor].values()
            if record.stepped and actor in record.actions:
                if row:
                    yield row
                row = latest[actor] = Transition(
                    trial=trial_id,
                    tick=record.tick,
                    actor=actor,
                    observation=record.observations.get(actor),
                    action=record.actions[actor],
                    reward=before_acting.pop(actor, 0.0),
                    action_info=record.action_info.get(actor, {}),
                )
            if row:
                row.reward += record.rewards.get(actor, 0.0)
            else:
                before_acting[actor] += record.rewards.get(actor, 0.0)
    if ended:
        for row in sorted(latest.values(), key=lambda row: row.tick):
            row.truncated |= not row.terminated
            yield row
