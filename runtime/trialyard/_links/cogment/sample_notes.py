"""The notes in a datalog's samples, which say what Cogment's protocol has no field for.

They are among a sample's `special_events`, and name actors by index. Other releases read them.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator

from trialyard._base.secrets.redaction import redact
from trialyard._core.frozen_texts import ending_text, read_ending
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.ticks import IDLE, UNAVAILABLE, Dismissal, Extras, Tick
from trialyard._wire.cogment_pb2 import SampleInfo

_PREFIX = "trialyard: "
_STEPPED = f"{_PREFIX}stepped"
_INDEX = "([0-9]{1,9})"
_FLAGS = f"{_INDEX}:([01])([01])"
"""An actor, and whether it was terminated and truncated."""
_BASE64 = "((?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?)"


def notes_of(tick: Tick, ending: Ending | None, *, with_observations: bool) -> Iterator[str]:
    """Yield a tick's notes. Only the last has an `ending`, and most others have none at all."""
    seen = tick.observations
    if tick.stepped and IDLE in tick.statuses:  # the protocol can only call them unavailable
        yield _note("idle", (who for who, status in enumerate(tick.statuses) if status == IDLE))
    if seen and None in seen.payloads:  # it can only give them an empty observation
        yield _note("unseen", (who for who, each in enumerate(seen.payloads) if each is None))
    for each in tick.dismissals if with_observations else ():
        payload = b64encode(each.payload).decode()
        yield _note("dismissed", [_flags(each.actor, each.extras), each.tick, payload])
    if ending:
        extras = (seen and seen.extras) or {}
        if flags := [_flags(who, each) for who, each in extras.items() if each.outcome]:
            yield _note("flags", flags)
        if tick.stepped:  # it ended while the environment had these actions
            yield _STEPPED
        yield _PREFIX + redact(ending_text(ending)).encode(errors="backslashreplace").decode()


def read_notes(info: SampleInfo, tick: Tick) -> Ending | None:
    """Add to a tick what its sample's notes say. Return the trial's ending, if they tell it."""
    if not info.special_events:
        return None
    assert tick.observations
    seen, actors = tick.observations, len(tick.statuses)
    notes = (each[len(_PREFIX) :] for each in info.special_events if each.startswith(_PREFIX))
    ending = next((each for each in map(read_ending, notes) if each.outcome), None)

    def found(name: str, pattern: str) -> Iterator[tuple[int, list[str]]]:
        for note in info.special_events:
            for match in re.finditer(pattern, note) if note.startswith(_note(name, ())) else ():
                if (who := int(match[1])) < actors:
                    yield who, [*match.groups()[1:]]

    for who, _ in found("idle", _INDEX):
        if tick.statuses[who] == UNAVAILABLE:
            tick.statuses[who] = IDLE
    for who, _ in found("unseen", _INDEX):
        seen.payloads[who] = None
    for who, (*flags, number, payload) in found("dismissed", f"{_FLAGS} {_INDEX} {_BASE64}$"):
        extras = _extras(flags, Outcome.TRUNCATED if flags[1] == "1" else Outcome.FINISHED)
        if int(number) - tick.number in (0, 1):
            tick.dismissals += (Dismissal(who, b64decode(payload), extras, int(number)),)
    if ending:
        flagged = {who: _extras(flags, ending.outcome) for who, flags in found("flags", _FLAGS)}
        seen.extras, tick.stepped = flagged or None, _STEPPED in info.special_events
    return ending


def _note(name: str, words: Iterable[object]) -> str:
    return f"{_PREFIX}{name} {' '.join(map(str, words))}"


def _flags(who: int, extras: Extras) -> str:
    return f"{who}:{extras.terminated:d}{extras.truncated:d}"


def _extras(flags: list[str], outcome: Outcome | None) -> Extras:
    return Extras(terminated=flags[0] == "1", truncated=flags[1] == "1", outcome=outcome)
