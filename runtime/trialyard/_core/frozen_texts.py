"""The sentences that store format 1 and link version 1 carry in place of codes.

Stores and peers of other releases hold these exact words, so they must never be reworded. This is
the only module that reads a code out of a sentence: `read_fault` where a fault comes off the wire,
and `read_warning` where a warning comes from a store or from another orchestrator.
"""

import re
from collections.abc import Iterable
from typing import Final

from trialyard._base.faults import FailureKind, Fault, FaultCode
from trialyard._core.outcomes import Ending, Failure, Outcome
from trialyard._core.warnings import TrialWarning, WarningCode

DECLINED: Final = Fault(
    "connection", "its service is stopping, and takes no new trials.", code=FaultCode.DECLINED
)
_RESET_REFUSED: Final = "Reset refused: "
_ACTION_REFUSED: Final = "Action refused: "
_BALANCE_SPENT: Final = "Balance spent: "
_KEY_REFUSED: Final = "Key refused: "
_TRACEBACK: Final = "\nTraceback"
_SPEAKS_COGMENT: Final = (
    "speaks Cogment's protocol, which cannot carry the seed, info, choices or signals."
)
FELL_BACK: Final = "had no usable answer from its model"
WARNINGS_LEFT_OUT: Final = "Further warnings were left out."
"""As release 1 wrote these two, in the only records that need them."""
SEEDS_ITSELF: Final = TrialWarning(
    WarningCode.SEEDS_ITSELF,
    "Its environment is a vector that seeds itself, so this trial does not repeat from its own "
    "seed, but only as part of the whole run, with the same first seed and width.",
)

_SPEAKS_COGMENT_PATTERN: Final = re.compile(f'"(.*)" {re.escape(_SPEAKS_COGMENT)}', re.DOTALL)
_OPTIONAL_FAILURE_PATTERN: Final = re.compile(r'"[^"]*" failed at tick \d+, but is optional: ')
_LATE_CRASH_PATTERN: Final = re.compile(
    rf'"(.*?)" failed at tick (\d+), after its last observation: (.*?){_TRACEBACK}', re.DOTALL
)


# Faults


def reset_refused(reason: str, traceback: str) -> Fault:
    return Fault("code", f"{_RESET_REFUSED}{reason}", traceback, code=FaultCode.RESET_REFUSED)


def action_refused(reason: str) -> Fault:
    return Fault("code", f"{_ACTION_REFUSED}{reason}", code=FaultCode.ACTION_REFUSED)


def balance_spent(reason: str) -> Fault:
    return Fault("connection", f"{_BALANCE_SPENT}{reason}", code=FaultCode.BALANCE_SPENT)


def key_refused(reason: str) -> Fault:
    return Fault("connection", f"{_KEY_REFUSED}{reason}", code=FaultCode.KEY_REFUSED)


def read_fault(
    kind: FailureKind, message: str, traceback: str = "", tick: int | None = None
) -> Fault:
    """Rebuild a fault from the fields that a peer sent, with the code that its message implies."""
    code = FaultCode.OTHER
    if (kind, message, traceback, tick) == (DECLINED.kind, DECLINED.message, "", None):
        code = FaultCode.DECLINED
    elif message.startswith(_RESET_REFUSED):
        code = FaultCode.RESET_REFUSED
    elif message.startswith(_ACTION_REFUSED):
        code = FaultCode.ACTION_REFUSED
    elif message.startswith(_BALANCE_SPENT):
        code = FaultCode.BALANCE_SPENT
    elif message.startswith(_KEY_REFUSED):
        code = FaultCode.KEY_REFUSED
    return Fault(kind, message, traceback, tick, code)


def read_lockout(error: str | None, warnings: Iterable[str]) -> FaultCode | None:
    """Return the code if a model's server shut a seat out of a trial, even an optional seat."""
    messages = [error] if error else []
    for warning in warnings:
        if found := _OPTIONAL_FAILURE_PATTERN.match(warning):
            messages.append(warning[found.end() :])
    for message in messages:
        code = read_fault("connection", message).code
        if code in (FaultCode.BALANCE_SPENT, FaultCode.KEY_REFUSED):
            return code
    return None


def exception_type(message: str) -> str:
    """Return the name of the exception in a recorded crash, whose message is `Type: text`."""
    return message.partition(":")[0]


# Warnings


def speaks_cogment(participant: str) -> TrialWarning:
    text = f'"{participant}" {_SPEAKS_COGMENT}'
    return TrialWarning(WarningCode.SPEAKS_COGMENT, text, participant)


def late_failure(failure: Failure) -> TrialWarning:
    """Make the warning for a participant that failed after its last observation."""
    name, tick = failure.participant, failure.tick
    report = f"{failure.message}\n{failure.traceback}"
    text = f'"{name}" failed at tick {tick}, after its last observation: {report}'.rstrip()
    # A record can tell a crash only by its traceback, and a replay must count the same ones.
    exception, has_traceback, _ = report.partition(_TRACEBACK)
    if has_traceback:
        return TrialWarning(WarningCode.LATE_CRASH, text, name, tick, exception)
    return TrialWarning(WarningCode.LATE_FAILURE, text, name, tick)


def read_warning(text: str) -> TrialWarning:
    """Rebuild a warning from its text, with the code and the fields that the text implies."""
    if found := _LATE_CRASH_PATTERN.match(text):
        return TrialWarning(WarningCode.LATE_CRASH, text, found[1], int(found[2]), found[3])
    if found := _SPEAKS_COGMENT_PATTERN.fullmatch(text):
        return speaks_cogment(found[1])
    return SEEDS_ITSELF if text == SEEDS_ITSELF.text else TrialWarning(WarningCode.OTHER, text)


# Endings, which Cogment's protocol carries as one text


def ending_text(ending: Ending) -> str:
    return f"{ending.outcome}: {ending.reason}" if ending.outcome else ending.reason


def read_ending(text: str) -> Ending:
    outcome, _, reason = text.partition(": ")
    if outcome in set(Outcome):
        return Ending(Outcome(outcome), reason)
    return Ending(None, text or "The orchestrator ended the trial.")
