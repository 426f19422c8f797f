"""Deadlines fall exactly when the rules say."""

import pytest

from core.referee import Referee
from trialyard._base.faults import Fault
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.effects import Contact, DeliverActions, Observe
from trialyard._core.outcomes import TrialState
from trialyard._core.spec import ActorSpec, ParticipantSpec, TrialSpec
from trialyard._core.ticks import ACTIVE, DEFAULT, UNAVAILABLE

ANA, BO = 0, 1


def pending(ana=None, bo=None, environment=None, **trial):
    actors = tuple(
        ActorSpec(name=name, actor_class="player", **(fields or {}))
        for name, fields in (("ana", ana), ("bo", bo))
    )
    environment = ParticipantSpec(name="env", **(environment or {}))
    return Referee(TrialSpec(environment=environment, actors=actors, **trial))


def running(**parameters):
    referee = pending(**parameters)
    for who in (ANA, BO, ENVIRONMENT):
        referee.ready(who)
    referee.observe()
    return referee


def effects_at(referee, when):
    assert referee.wait(when - referee.now - 0.25) == []
    return referee.wait(0.25)


def failure(referee):
    assert referee.ended
    found = referee.trial.failure
    return found.participant, found.tick, found.kind


def test_each_actor_has_its_own_response_timeout():
    referee = running(
        ana={"optional": True, "response_timeout": 2},
        bo={"optional": True, "response_timeout": 5, "default_action": b"default"},
    )
    referee.wait(3)
    referee.act(ANA, 0)
    [step] = effects_at(referee, 5)
    assert step.tick.statuses == [UNAVAILABLE, DEFAULT]
    assert step.tick.actions == [None, b"default"]


def test_a_response_timeout_counts_from_each_observation():
    referee = running(bo={"response_timeout": 5})
    referee.wait(4)
    referee.act(ANA)
    referee.act(BO)
    referee.wait(4)
    referee.observe()
    referee.act(ANA)
    effects_at(referee, 13)
    assert failure(referee) == ("bo", 1, "timeout")


def test_a_late_required_actor_fails_the_trial_once_the_others_have_acted():
    referee = running(bo={"response_timeout": 1})
    referee.wait(50)
    assert not referee.ended
    referee.act(ANA)
    assert failure(referee) == ("bo", 0, "timeout")
    assert referee.steps == []


def test_an_actor_that_acts_and_leaves_is_counted_once():
    referee = running(bo={"optional": True})
    referee.act(BO)
    assert referee.left(BO, Fault("connection", "lost.")) == []
    [step] = referee.act(ANA)
    assert step.tick.statuses == [ACTIVE, ACTIVE]


def test_the_environment_is_timed_from_the_action_set():
    referee = running(environment={"response_timeout": 2})
    referee.wait(10)
    referee.act(ANA)
    referee.act(BO)
    effects_at(referee, 12)
    assert failure(referee) == ("env", 0, "timeout")


def test_a_connection_timeout_does_not_wait_for_actors_without_one():
    referee = pending(bo={"connection_timeout": 3, "endpoint": "grpc://127.0.0.1:1"})
    effects_at(referee, 3)
    assert failure(referee) == ("bo", 0, "connection")
    assert referee.states == [TrialState.INITIALIZING, TrialState.PENDING, TrialState.ENDED]
    assert not referee.seats[ENVIRONMENT].contacted


def test_the_environment_is_contacted_once_an_optional_actor_is_given_up():
    referee = pending(bo={"connection_timeout": 3, "optional": True})
    referee.ready(ANA)
    assert Contact(ENVIRONMENT) in effects_at(referee, 3)


def test_only_observations_and_actions_count_as_activity():
    referee = running(max_inactivity=10)
    referee.wait(6)
    referee.act(ANA)
    referee.wait(6)
    referee.message(ANA, "bo")
    referee.reward(ANA, "bo")
    effects_at(referee, 16)
    assert failure(referee) == ("bo", 0, "timeout")


def test_time_held_for_a_store_counts_against_nobody():
    referee = running(bo={"response_timeout": 2}, max_inactivity=5)
    referee.hold("store", True)
    referee.act(ANA)
    referee.act(BO)
    assert not any(isinstance(effect, Observe) for effect in referee.observe())
    assert referee.wait(100) == []
    [opened] = referee.hold("store", False)
    assert opened.tick == 1
    referee.act(ANA)
    effects_at(referee, 102)
    assert failure(referee) == ("bo", 1, "timeout")


@pytest.mark.parametrize(("silent", "seconds"), [(ENVIRONMENT, 60), (BO, 30)])
def test_an_acknowledgement_is_awaited_for_a_limited_time(silent, seconds):
    referee = running()
    referee.observe(final=True)
    for who in {ANA, BO, ENVIRONMENT} - {silent}:
        referee.done(who)
    assert effects_at(referee, seconds)
    while referee.cooperate():
        pass
    assert referee.ended
    assert referee.ending.outcome == "finished"
    assert "never said" in referee.warnings[0]


def test_a_soft_stop_while_pending_waits_for_the_first_actions():
    referee = pending()
    referee.stop()
    while referee.cooperate():
        pass
    assert referee.steps == [DeliverActions(referee.ticks[0], last=True)]
    assert referee.ending.outcome == "stopped"
