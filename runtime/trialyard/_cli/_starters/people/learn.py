"""Gives `student` the latest move that a person played, or a coach chose, in each position."""

import asyncio
import sys
from pathlib import Path

import trialyard
from trialyard import records

HERE = Path(__file__).parent
STORE = HERE / ".trialyard" / "trials.db"
NO_LESSONS = "There is nothing to learn from yet. Play first: trialyard run --actor ana=human"


def rating(store, trial):
    """The trial's latest rating, from 1 to 5, or None. That of a single tick does not count."""
    notes = [n for n in store.notes(trial) if n["name"] == "rating" and n["tick"] is None]
    return notes[-1]["value"] if notes else None


def lessons(store):
    """Yield the position and move of each demonstration and correction, the oldest first."""
    demonstrations = {trial.id for trial in store.trials(implementation="human")}
    for trial in store.trials(outcome="finished"):
        if rating(store, trial) in (1, 2):
            continue
        for row in trial.transitions("ana"):
            is_shown = trial.id in demonstrations and row.chosen_by == "actor"
            if is_shown or row.chosen_by == "coach":
                yield row.observation.map, row.action.move


async def learn():
    with records.open(STORE) as store:
        moves = dict(lessons(store))
    if not moves:
        sys.exit(NO_LESSONS)
    async with trialyard.Orchestrator(HERE) as yard:
        version = await yard.publish("lessons", moves)
    print(f"Published version {version}. Positions that it knows: {len(moves)}")


if __name__ == "__main__":
    if not STORE.exists():
        sys.exit(NO_LESSONS)
    asyncio.run(learn())
