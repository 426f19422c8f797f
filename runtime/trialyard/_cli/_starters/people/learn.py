"""Gives `student` the move that a person made most recently in each position."""

import asyncio

import trialyard
from trialyard import records


def lessons(store):
    """Yield the position and move of each demonstration and correction, the oldest first."""
    demonstrations = {trial.id for trial in store.trials(implementation="human")}
    for trial in store.trials():
        ratings = [note["value"] for note in store.notes(trial) if note["name"] == "rating"]
        if ratings and ratings[-1] <= 2:
            continue
        for row in trial.transitions("ana"):
            is_shown = trial.id in demonstrations and row.chosen_by == "actor"
            if is_shown or row.chosen_by == "coach":
                yield row.observation.map, row.action.move


async def learn():
    with records.open() as store:
        moves = dict(lessons(store))
    async with trialyard.Orchestrator() as yard:
        version = await yard.publish("lessons", moves)
    print(f"Published version {version}. Positions that it knows: {len(moves)}")


if __name__ == "__main__":
    asyncio.run(learn())
