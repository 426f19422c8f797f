"""Stores of format 1 and peers on link version 1 hold these sentences, so they cannot change."""

import pytest

from trialyard._base.faults import FaultCode
from trialyard._core import frozen_texts
from trialyard._core.outcomes import Failure
from trialyard._core.warnings import TrialWarning, WarningCode

TRACEBACK = 'Traceback (most recent call last):\n  File "game.py", line 3\nKeyError: 7'


@pytest.mark.parametrize(
    ("fault", "kind", "message", "code"),
    [
        (
            frozen_texts.DECLINED,
            "connection",
            "its service is stopping, and takes no new trials.",
            FaultCode.DECLINED,
        ),
        (
            frozen_texts.reset_refused("no such task", ""),
            "code",
            "Reset refused: no such task",
            FaultCode.RESET_REFUSED,
        ),
        (
            frozen_texts.action_refused("too far"),
            "code",
            "Action refused: too far",
            FaultCode.ACTION_REFUSED,
        ),
    ],
)
def test_a_frozen_fault_keeps_its_words_and_gets_its_code_back(fault, kind, message, code):
    assert (fault.kind, fault.message, fault.code) == (kind, message, code)
    assert frozen_texts.read_fault(kind, message) == fault


def test_a_participant_cannot_decline_by_raising_the_same_words():
    fault = frozen_texts.read_fault("code", frozen_texts.DECLINED.message, TRACEBACK, 2)
    assert (fault.code, fault.traceback, fault.tick) == (FaultCode.OTHER, TRACEBACK, 2)


@pytest.mark.parametrize("name", ["env", 'the "real" one', "a.b (c)"])
def test_a_frozen_warning_keeps_its_words_and_gets_its_fields_back(name):
    text = (
        f'"{name}" speaks Cogment\'s protocol, '
        "which cannot carry the seed, info, choices or signals."
    )
    spoke = TrialWarning(WarningCode.SPEAKS_COGMENT, text, name)
    assert frozen_texts.speaks_cogment(name) == frozen_texts.read_warning(text) == spoke

    text = f'"{name}" failed at tick 12, after its last observation: KeyError: 7\n{TRACEBACK}'
    crash = TrialWarning(WarningCode.LATE_CRASH, text, name, 12, "KeyError: 7")
    made = frozen_texts.late_failure(Failure(name, 12, "code", "KeyError: 7", TRACEBACK))
    assert made == frozen_texts.read_warning(text) == crash
    assert frozen_texts.exception_type(crash.exception) == "KeyError"


def test_a_late_failure_with_no_traceback_is_no_crash_live_or_in_a_record():
    warning = frozen_texts.late_failure(Failure("env", 3, "connection", "it was lost."))
    assert warning.text == '"env" failed at tick 3, after its last observation: it was lost.'
    assert warning.code is WarningCode.LATE_FAILURE
    assert frozen_texts.read_warning(warning.text) == TrialWarning(WarningCode.OTHER, warning.text)
