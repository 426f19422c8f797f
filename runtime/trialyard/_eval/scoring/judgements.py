"""The score in a judge's answer. An answer that leaves any doubt has none."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from trialyard._hosted.llm.answers import objects_in, without_thoughts
from trialyard._store.scores.note_scores import Earned, score_of

_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_ALONE = re.compile(rf"(?:```\w*\s)?[\s*`]*({_NUMBER})[\s*`.]*")
_LABELLED = re.compile(
    rf"(?:^[ #*]*|(?<=[.!?] )\**)(?:final |overall )?score\**:[ *]*({_NUMBER})[ *.\r]*$",
    re.IGNORECASE | re.MULTILINE,
)
_REASON_KEYS = ("reason", "reasons", "reasoning", "explanation", "rationale")


class Unusable(Exception):
    """An answer has no score. The message says why, to the judge and to the user."""


class Judgement(NamedTuple):
    """A judge's score for one actor, with its reasons."""

    score: Earned
    reason: str


def judgement_in(answer: str, actor: str, actors: Collection[str]) -> Judgement:
    """Read the answer about `actor`, one of the trial's `actors`. Raises `Unusable`."""
    text = without_thoughts(answer)
    stated = [_ALONE.fullmatch(text), *_LABELLED.finditer(text)]
    found = [Judgement(s, text) for each in stated if each and (s := score_of(float(each[1])))]
    amid_prose: list[Judgement] = []
    for data, start, end in objects_in(text):
        if score := _score(data, actor, actors):
            before, after = text[:start].rpartition("\n")[2], text[end:].partition("\n")[0]
            # In the middle of a sentence, it may only be quoting the transcript.
            is_set_apart = not (before.strip(" `*[") and after.strip(" `*].\r"))
            (found if is_set_apart else amid_prose).append(
                Judgement(score, _reason(data, actor) or text)
            )
    if not found:
        raise Unusable('The answer does not end in a JSON object with a number as its "score".')
    if any(each.score != found[-1].score for each in found + amid_prose):
        raise Unusable("The answer holds several different scores.")
    return found[-1]


def _score(data: Any, actor: str, actors: Collection[str], is_inner: bool = False) -> Earned | None:
    if isinstance(data, str):
        return score_of(float(data)) if re.fullmatch(_NUMBER, data.strip()) else None
    if isinstance(data, Mapping):
        for key in (actor, *(each for each in data if each.lower() in ("score", "scores"))):
            if key in data:
                return _score(data[key], actor, actors, is_inner=True)
        if not is_inner or any(key in actors for key in data):
            return None
    return score_of(data)


def _reason(data: Mapping[str, Any], actor: str) -> str:
    own = data[actor] if isinstance(data.get(actor), Mapping) else {}
    reasons = (each.get(key) for each in (own, data) for key in _REASON_KEYS)
    return next((reason for reason in reasons if isinstance(reason, str)), "")
