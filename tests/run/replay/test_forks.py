import asyncio
import json
from dataclasses import replace

import pytest

import trialyard
from processes import COMMAND, environment
from trialyard._run import planner as plans


def history(result):
    return [tick.to_json() for tick in result.history()]


@pytest.mark.parametrize("at", range(6))
@pytest.mark.parametrize("setting", ["nothing", "dismiss_at", "hurry_at"])
def test_with_the_same_actors_a_fork_equals_its_parent(play, at, setting):
    parent = play(settings={f"environment.config.{setting}": 1})
    fork = play(parent=parent.id, at=at)
    assert history(fork) == history(parent)
    assert (fork.seed, fork.warnings) == (parent.seed, parent.warnings)
    assert fork.returns == pytest.approx(parent.returns)


def test_another_actor_takes_over_at_the_tick(play, verify, store):
    parent = play()
    fork = play(parent=parent, at=2, actors={"ana": "constant"})
    assert history(fork)[:2] == history(parent)[:2]
    assert history(fork)[2]["action_info"]["ana"] == {"asked": 3, "views": 0}
    assert verify(fork.id) is None
    with trialyard.records.open(store) as records:
        record = records.trial(fork.id)
    assert (record.parent, record.parent_tick) == (parent.id, 2)


def test_a_costly_actor_only_watches_the_replayed_ticks(play, monkeypatch):
    @trialyard.policy
    def model(observation, session):
        return 1, {"views": [each.tick_id for each in session.views]}

    parent, usual = play(), plans.Implementation
    monkeypatch.setattr(plans, "Implementation", lambda **keys: replace(usual(**keys), costly=True))
    fork = play(parent=parent, at=2, actors={"ana": model})
    assert history(fork)[2]["action_info"]["ana"] == {"views": [0, 1]}


@pytest.mark.process
async def test_a_joined_seat_only_watches_the_replayed_ticks(cellar, store, play):
    parent = play()
    async with trialyard.Orchestrator(cellar, store=store) as yard:
        url = await yard.serve()
        seat = ["--as", "bo", "--implementation", "constant", "--project", str(cellar)]
        trial = await yard.start(parent=parent, at=2, actors={"bo": "constant@cogment://client"})
        joiner = await asyncio.create_subprocess_exec(
            *COMMAND, "join", url, trial.id, *seat, env=environment()
        )
        assert await joiner.wait() == 0
        fork = await trial
    assert history(fork)[:2] == history(parent)[:2]
    assert history(fork)[2]["action_info"]["bo"] == {"asked": 1, "views": 2}


def test_a_timeout_in_the_replayed_ticks_does_not_count(play):
    parent = play(actors={"bo": "constant"})
    late = {"actors.bo.response_timeout": 0.01}
    fork = play(parent=parent, at=2, actors={"bo": "silent"}, settings=late)
    assert (fork.error.kind, fork.error.tick) == ("timeout", 2)


def test_a_truncated_trial_can_be_played_to_its_end(play):
    fork = play(parent=play(max_ticks=2), at=2, max_ticks=0)
    assert (history(fork), fork.warnings) == (history(play()), [])


def test_a_changed_environment_draws_a_warning(play, monkeypatch):
    parent = play()
    monkeypatch.setenv("CHANGE", "observation")
    (warning,) = play(parent=parent, at=2).warnings
    assert "At tick 2, observation[ana].total differs" in warning


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"at": 6}, "from 0 to 5"),
        ({"at": -1}, "from 0 to 5"),
        ({"at": "2"}, "whole number"),
        ({"at": 2, "parent": None}, "needs a trial to fork"),
        ({"seed": 6}, "keeps its parent's seed, 5"),
        ({"at": 3, "max_ticks": 2}, "counts the replayed ticks"),
        ({"at": 1, "settings": {"actors.bo.name": "cy"}}, "the parent's cast"),
        ({"scenario": "other"}, "Leave the scenario out"),
        ({"resume": True}, "cannot be resumed"),
        ({"parent": "zzz"}, 'no trial "zzz"'),
    ],
)
def test_a_fork_that_cannot_be_is_refused(play, changes, words):
    with pytest.raises(trialyard.UsageError, match=words):
        play(**{"parent": play()} | changes)


def test_a_trial_of_plain_functions_needs_them_again():
    async def adder(session):
        session.start([("*", 0)])
        async for event in session.all_events():
            if event.actions:
                session.produce_observations([("*", event.actions[0].action)])

    one, ten = trialyard.policy(lambda seen: seen + 1), trialyard.policy(lambda seen: seen + 10)
    how = {"environment": adder, "record": False, "transitions": True}
    (parent,) = trialyard.run(actors={"ana": one}, max_ticks=3, **how)
    (fork,) = trialyard.run(parent=parent, at=2, actors={"ana": ten}, **how)
    assert [tick.observations["ana"] for tick in fork.history()] == [0, 1, 2, 12]
    assert trialyard.records.verify(fork, environment=adder) is None
    with pytest.raises(trialyard.UsageError, match="pass it again as environment="):
        trialyard.records.verify(fork)


def test_many_forks_from_the_command_line_share_the_seed(play, cli):
    parent = play(settings={"environment.config.ticks": 4})
    done = cli("run", "--from", parent.id[:8], "--at", 3, "--trials", 2, "--json")
    forks = json.loads(done.stdout)["trials"]
    assert [(each["seed"], each["ticks"]) for each in forks] == [(5, 4), (5, 4)]
