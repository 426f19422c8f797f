"""Choices between two samples of a task, and the pairs that they give."""

import json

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


@pytest.fixture
def pairs(store):
    """Returns each pair's actor, and its chosen and rejected bid."""

    def export(**choice):
        out = store.with_name("pairs.jsonl")
        records.export(out, store=store, format="pairs", score="choice", **choice)
        rows = list(map(json.loads, out.read_text().splitlines()))
        assert all(row["basis"] == "choice" for row in rows)
        return [
            (it["actor"], it["chosen"][0]["content"], it["rejected"][0]["content"]) for it in rows
        ]

    return export


def test_choices_take_the_place_of_returns_and_those_with_no_pair_are_counted(play, pairs, store):
    low, high, same, tied, failed, pruned = play("1", "9", "1", "5", "oops", "3")
    with records.open(store) as opened:
        for other in (high, same, failed, pruned):
            opened.add_note(low, "choice", {"over": other})
        opened.add_note(low, "choice", {"tie": tied})
        opened.prune([pruned.id])
    with pytest.warns(UserWarning, match="4 choices gave no pair, of 5") as caught:
        assert pairs() == [("ana", "1", "9")]
    reasons = [
        "1 with no different",
        "1 of which a trial is not",
        "1 of which one",
        "1 that called",
    ]
    assert all(reason in str(caught[0].message) for reason in reasons)


def test_a_choice_among_rivals_must_be_about_one_of_them(play, pairs, store):
    one, two = play("1", "2", names=["ana", "bo"])
    with records.open(store) as opened:
        opened.add_note(one, "choice", {"over": two})
        with pytest.warns(UserWarning, match="`--actor` must say"):
            assert pairs() == []
        assert pairs(actor="bo") == [("bo", "1", "2")]
        opened.add_note(two, "choice", {"over": one}, actor="bo")
    with pytest.warns(UserWarning, match="1 overruled"):
        assert pairs(actor="bo") == [("bo", "2", "1")]
    assert pairs(actor="ana") == [("ana", "1", "2")]


@pytest.mark.parametrize("about", [None, "red"])
def test_a_choice_on_a_team_gives_a_pair_for_each_member(play, pairs, store, about):
    one, two = play("1", "2", names=["ana", "bo"], settings={"teams": {"red": ["ana", "bo"]}})
    with records.open(store) as opened:
        opened.add_note(one, "choice", {"over": two}, actor=about)
    assert pairs() == [("ana", "1", "2"), ("bo", "1", "2")]


def test_choices_from_the_command_line(play, cli):
    one, two = play("1", "2")
    export = ["export", "out.jsonl", "--score", "choice"]
    assert "There are no choices" in cli(*export, "--format", "pairs").stderr
    assert (
        'no trial "0123456789"'
        in cli("trials", "note", one.id, "choice", "{over: 0123456789}").stderr
    )
    assert cli("trials", "note", one.id, "choice", f"{{over: {two.id[:8]}}}").returncode == 0
    assert cli(*export, "--format", "pairs").stdout == "Wrote 1 pair to out.jsonl\n"
    assert "Add --format pairs" in " ".join(cli(*export).stderr.split())


def test_a_missing_rating_is_not_sent_to_a_scorer(play, cli):
    one, _ = play("1", "2")
    for _ in ("with no notes", "with others"):
        said = cli("export", "rated.jsonl", "--score", "rating").stderr
        assert "the web page or `trialyard trials note`" in said and "trialyard score" not in said
        cli("trials", "note", one.id, "judge", "1")
