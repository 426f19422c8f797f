"""A scripted player for the Dark Lighthouse, which plays whichever role it is dealt."""

import re
from collections import Counter
from collections.abc import Iterator
from random import Random

from lighthouse_pb2 import KEEPER, LOOKOUT, WRECKER, Action, Remark, Talk, View

import trialyard

CLEARING = re.compile(r"\b(innocent|asleep|trust)\b", re.IGNORECASE)
ACCUSING = re.compile(r"\b(suspect|wrecker|guilty|vote)\b", re.IGNORECASE)
DENYING = re.compile(r"\bnot\b|n['\u2019]t\b", re.IGNORECASE)
CERTAIN = 100


@trialyard.policy
def sleuth(view: View, session: trialyard.ActorSession) -> Action:
    """Weighs what it hears against its clue. Aloud it talks like a keeper, whatever its role."""
    rng = session.rng
    others = [each.name for each in view.islanders if each.name != view.you]
    rng.shuffle(others)  # this breaks ties
    suspicion = _suspicion(view)
    ranked = sorted(others, key=lambda name: -suspicion[name])
    if view.round > view.rounds:
        return Action(vote=_likely_lookout(view, others) if view.role == WRECKER else ranked[0])

    talk = Talk()
    if view.round == 1:
        alibi = view.clue[0] if view.role == KEEPER else ranked[-1]
        talk.say = f"I saw {alibi} asleep."
    elif view.round == view.rounds:
        talk.say = f"I suspect {ranked[0]}."
    if view.role != KEEPER:
        talk.whisper_to, suspects = _confide(view, ranked, rng)
        talk.whisper = f"I am the lookout. The wrecker is {' or '.join(sorted(suspects))}."
    elif view.round > 1:
        talk.whisper_to, talk.whisper = view.clue[0], f"I suspect {ranked[0]}."
    return Action(talk=talk)


def _confide(view: View, ranked: list[str], rng: Random) -> tuple[str, list[str]]:
    """Choose someone who has not had a whisper yet, and the two suspects to name to them."""
    told = {each.to for each in view.heard if each.speaker == view.you}
    safe = [name for name in ranked if name not in view.clue and name not in told]
    if not safe:
        return "", []
    listener = rng.choice(safe)
    if view.role == LOOKOUT:
        return listener, list(view.clue)
    return listener, [name for name in ranked if name != listener][:2]


def _suspicion(view: View) -> Counter[str]:
    """How likely each islander is to be the wrecker. Saying a thing twice adds nothing."""
    scores = Counter(dict.fromkeys(view.clue, CERTAIN if view.role == LOOKOUT else -CERTAIN))
    claims = {(each.speaker, *claim) for each in view.heard for claim in _claims(each, view)}
    for speaker, name, accuses in claims:
        if speaker == view.you:
            continue
        is_cleared = view.role == KEEPER and name in view.clue
        if name == view.you or is_cleared:
            scores[speaker] += accuses and view.role != WRECKER
        else:
            weight = 2 if view.role == KEEPER and speaker in view.clue else 1
            scores[name] += weight if accuses else -2 * weight
    return scores


def _likely_lookout(view: View, others: list[str]) -> str:
    """Whoever claimed to be the lookout, or else accused the wrecker first."""

    def evidence(name: str) -> tuple[bool, int]:
        said = [each for each in view.heard if each.speaker == name]
        rounds = [each.round for each in said if (view.you, True) in _claims(each, view)]
        has_claimed = any("am the lookout" in each.text.lower() for each in said)
        return has_claimed, -min(rounds, default=view.round)

    return max(others, key=evidence)


def _claims(remark: Remark, view: View) -> Iterator[tuple[str, bool]]:
    """Each name in a remark, and whether it is accused or cleared, by its sentence's key words."""
    for sentence in re.split(r"[.!?;]|\bbut\b", remark.text):
        accuses, clears = bool(ACCUSING.search(sentence)), bool(CLEARING.search(sentence))
        if accuses == clears:
            continue
        for each in view.islanders:
            is_named = re.search(rf"\b{re.escape(each.name)}\b", sentence, re.IGNORECASE)
            if is_named and each.name != remark.speaker:
                yield each.name, accuses != bool(DENYING.search(sentence))
