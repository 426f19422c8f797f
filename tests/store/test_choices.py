"""Choices between two samples of a task, and the pairs that they give."""

import pytest

import trialyard
from trialyard import UsageError, records
from trialyard._store.scores.choices import add_choice, choice_between


async def bidding(session):
    """One round, in which each actor earns what it bids."""
    session.start([("*", "Your bid?")])
    async for event in session.all_events():
        if event.actions:
            for actor, each in zip(session.get_active_actors(), event.actions, strict=True):
                session.add_reward(float(each.action), 1.0, [actor.actor_name])
            session.end([("*", "Done")])


@pytest.fixture
def play(store):
    """Plays a sample for each bid, which every actor makes."""

    def run(*bids, names=("ana",), **options):
        def bidder(coming):
            return trialyard.policy(lambda _: next(coming))

        return trialyard.run(
            environment=bidding,
            actors={name: bidder(iter(bids)) for name in names},
            **{"store": store, "parallel": 1, "seed": 1, "samples": len(bids)} | options,
        )

    return run


def test_a_later_choice_on_the_same_two_replaces_the_earlier(play, store):
    a, b, c = play("1", "2", "3")
    with records.open(store) as opened:
        opened.add_note(a, "choice", 0.5)  # a scorer's
        opened.add_note(a, "choice", {"over": b}, author="kim")
        opened.add_note(a, "choice", {"over": c.id[:12]})
        opened.add_note(a, "choice", {"over": b}, actor="ana")
        assert choice_between(opened, b, a) == (a.id, b.id, False, None, "kim")
        add_choice(opened, b, a, tie=True)
        assert choice_between(opened, a, b) == (b.id, a.id, True, None, None)
        assert choice_between(opened, b, c) is None
        assert [(note["value"], note["actor"]) for note in opened.notes(a)] == [
            (0.5, None),
            ({"over": c.id}, None),
            ({"over": b.id}, "ana"),
        ]


def test_a_choice_needs_two_samples_of_one_task(play, store):
    a, b, c, _ = play("1", "2", "3", "4", trials=2, samples=2)
    (elsewhere,) = play("1")
    mistakes = [
        ({"over": a}, {}, "needs two trials"),
        ({"over": c}, {}, 'of the task "0", and .* of "1"'),
        ({"over": elsewhere}, {}, "of different runs"),
        ({"over": "nothing"}, {}, 'no trial "nothing"'),
        ({"over": b}, {"actor": "anna"}, 'no actor "anna"'),
        ({"over": b}, {"tick": 0}, "takes no tick"),
        ({"above": b.id}, {}, "{over: ID} or {tie: ID}"),
        (b, {}, "{over: ID} or {tie: ID}"),
    ]
    with records.open(store) as opened:
        for value, about, message in mistakes:
            with pytest.raises(UsageError, match=message):
                opened.add_note(a, "choice", value, **about)
        assert opened.notes(a) == []
