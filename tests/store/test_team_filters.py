"""Filters and sorts that name a team take the team's return, as reports do."""

import json

import pytest

import trialyard
from trialyard import records


async def bidding(session):
    session.start([("*", "Your bid?")])
    async for event in session.all_events():
        if event.actions:
            for name, each in zip("ab", event.actions, strict=True):
                session.add_reward(each.action, 1.0, [name])
            session.end([("*", "Done")])


@pytest.mark.parametrize("score", [None, "earned"])
def test_a_team_is_sorted_and_bounded_by_its_own_return(store, score):
    def play(a, b):
        actors = {"a": trialyard.policy(lambda _: a), "b": trialyard.policy(lambda _: b)}
        teams = {"teams": {"red": ["a", "b"]}}
        return trialyard.run(environment=bidding, actors=actors, settings=teams, store=store)[0]

    def exported(**choice):
        out = store.with_name("rows.jsonl")
        records.export(out, store=store, score=score, **choice)
        return [json.loads(line)["reward"] for line in out.read_text().splitlines()]

    played = play(9, -8), play(3, 4)
    with records.open(store) as opened:
        for trial in played:
            for actor, total in trial.returns.items():
                opened.add_note(trial, "earned", total, actor)
        assert opened.table(actor="red", max_return=1)["return"].to_pylist() == [9, -8]
    assert exported(actor="red", sort="-return") == [3, 4, 9, -8]
    assert exported(actor="red", min_return=5) == [3, 4]
    assert exported(actor="red", max_return=1) == [9, -8]
    assert exported(actor="red.*", min_return=5) == [9]
