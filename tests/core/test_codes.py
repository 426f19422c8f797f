"""Warnings and failures say what they are about by a code, beside their words."""

from core.test_timings import ANA, BO, running
from trialyard._base.faults import Fault, FaultCode
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.faults import orchestrator_stalled
from trialyard._core.frozen_texts import key_refused
from trialyard._core.warnings import WarningCode


def coded(referee):
    return [(each.code, each.participant, each.tick) for each in referee.trial.warnings]


def test_a_warning_names_its_participant_and_tick():
    referee = running(bo={"optional": True})
    referee.reward(ANA, "nobody")
    referee.left(BO, Fault("code", "KeyError"))
    referee.act(ANA)
    referee.observe(final=True)
    referee.left(ENVIRONMENT, Fault("code", "KeyError", "Traceback (most recent call last):"))
    assert coded(referee) == [
        (WarningCode.SEND_DROPPED, "ana", 0),
        (WarningCode.OPTIONAL_ACTOR_FAILED, "bo", 0),
        (WarningCode.LATE_CRASH, "env", 1),
    ]


def test_a_peers_bad_part_is_dropped_and_its_reward_kept():
    rules = running().trial
    rules.reward(ANA, "bo", 0, 2.0, 1.0, None, "x" * 10**6)
    assert (rules.ledger.returns[BO], rules.ledger.parts, rules.tick.rewards[0].part) == (2, {}, "")
    assert [each.code for each in rules.warnings] == [WarningCode.SEND_DROPPED]


def test_a_failure_keeps_the_code_of_its_fault():
    referee = running()
    assert referee.trial.failure_code is None
    referee.left(BO, key_refused("401"))
    assert referee.trial.failure_code is FaultCode.KEY_REFUSED


def test_a_stalled_orchestrator_takes_the_blame_in_the_warning_about_its_peer():
    referee = running(bo={"optional": True})
    referee.left(BO, orchestrator_stalled("bo", 30))
    assert coded(referee) == [(WarningCode.OPTIONAL_ACTOR_FAILED, "bo", 0)]
    assert referee.warnings[0].startswith('"orchestrator" failed at tick 0: it was paused')
