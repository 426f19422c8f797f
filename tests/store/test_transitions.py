"""Reading a trial's transitions one seat at a time."""

import numpy as np
import pytest

import trialyard
from trialyard import records

SEATS = ("ana", "bo")


def play(store, size, ticks, **options):
    async def count(session):
        def turn(tick):
            seen = [(seat, np.full(size, tick + who, np.uint8)) for who, seat in enumerate(SEATS)]
            session.set_state(tick)
            return {"observations": seen, "info": {"bo": {"tick": tick}}}

        session.start(**turn(0))
        async for event in session.all_events():
            if event.actions:
                session.add_reward(1.0, 0.5, ["*"])
                session.produce_observations(**turn(event.actions[0].tick_id + 1))

    policy = trialyard.policy(lambda seen: (0, {"logp": -float(seen[0])}))
    actors = dict.fromkeys(SEATS, policy)
    return trialyard.run(environment=count, actors=actors, store=store, max_ticks=ticks, **options)


@pytest.mark.parametrize(("size", "ticks"), [(1, 3), (2**20, 10)], ids=["short", "too big to keep"])
def test_seats_and_trials_may_be_read_in_any_order_and_share_nothing(store, size, ticks):
    play(store, size, ticks)
    play(store, size, ticks + 1)
    with records.open(store) as opened:
        first, second = opened.trials()
        next(first.transitions("bo"))  # left unfinished
        for trial in (first, first, second, first):
            for who, seat in enumerate(SEATS):
                rows = list(trial.transitions(seat))
                seen = [*range(who, trial.ticks + who)]
                assert [row.observation[0] for row in rows] == seen
                assert [-row.action_info.pop("logp") for row in rows] == seen
                assert sum(row.reward for row in rows) == trial.returns[seat]
                rows[0].observation[:] = 99


def test_ticks_that_are_kept_in_memory_are_those_of_the_store(store):
    (result,) = play(store, 1, 4, transitions=True)
    with records.open(store) as opened:
        stored = opened.trial(result.id)
        assert list(result.history()) == list(stored.history())
        assert list(result.transitions("bo")) == list(stored.transitions("bo"))
    assert [row.info for row in result.transitions("bo")] == [{"tick": n} for n in (1, 2, 3, 4)]
