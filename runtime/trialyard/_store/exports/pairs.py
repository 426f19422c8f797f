"""Trials as preferences: two answers to one prompt.

They come from a task's best and worst sample, from a choice between two, or from a correction.
"""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby, islice, product
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from trialyard._base.figures import counted, finite
from trialyard._base.scratch import Scratch
from trialyard._hosted.llm.answers import split_thoughts, without_thoughts
from trialyard._store.decoding import as_json
from trialyard._store.exports.chat import read_conversations
from trialyard._store.exports.chosen_seats import ChosenSeats, Warn
from trialyard._store.exports.coach_answers import coach_answers, may_be_coached
from trialyard._store.exports.model_turns import Message
from trialyard._store.exports.trainer_form import (
    MESSAGES,
    converted,
    for_trainer,
    reply_of,
    text_of,
)
from trialyard._store.model_calls import ModelCall
from trialyard._store.reader import Store
from trialyard._store.trial_record import TrialRecord

PAIR_COLUMNS = {
    "prompt": MESSAGES,
    "chosen": MESSAGES,
    "rejected": MESSAGES,
    "basis": "string",
    "actor": "string",
    "tick": "int64",
    "task": "string",
    "variant": None,
    "chosen_trial": "string",
    "rejected_trial": "string",
    "chosen_return": "float64",
    "rejected_return": "float64",
}

_TOO_FEW = "with fewer than two samples that count and have an answer"
_TIED = "whose samples tie"
NO_DIFFERENCE = "with no different answers to the same prompt"
NO_ANSWER = "in which a fallback, a default or a coach played in place of an answer"


def pair_rows(store: Store, seats: Iterable[ChosenSeats], warn: Warn) -> Iterator[dict[str, Any]]:
    """Yield a pair for each correction, and for each task, actor and variant of a run.

    Then say how many were of each kind, if both could be, and how many tasks gave none.
    """
    by_task, alone, basis = _SamplesByTask(store), 0, "return"
    corrections = 0
    for chosen in seats:
        corrected = False
        if chosen.scores is None:
            for row in _correction_pairs(chosen):
                corrected = True
                corrections += 1
                yield row
        else:
            basis = "score"
        if chosen.trial.run is None or chosen.trial.task is None:
            alone += not corrected
        else:
            by_task.add(chosen)
    tasks, unpaired = 0, Counter[str]()
    for samples in by_task:
        tasks += 1
        if isinstance(pair := _best_and_worst(samples, basis), str):
            unpaired[pair] += 1
        else:
            yield pair
    if alone:
        warn(f"Left out {counted(alone, 'trial')} of no run, which no other sample belongs with.")
    if unpaired:
        warn(
            f"Comparing samples gave no pair for {unpaired.total():,} of {counted(tasks, 'task')} "
            f"(each actor and variant counted apart): {listed(unpaired)}."
        )
    if corrections and tasks:
        warn(
            f'Corrections gave {counted(corrections, "pair")} ("basis": "coach"), and comparing '
            f'the returns of samples gave {tasks - unpaired.total():,} ("basis": "return").'
        )


def listed(reasons: Counter[str]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())


class _PlayedAnswer(NamedTuple):
    """An answer that was played. Its prompt is the start of `messages`."""

    tick: int
    messages: list[Message]
    length: int
    tools: list[Any] | None
    reply: Message
    prompt_digest: bytes
    action_digest: bytes


class _TurnDigests(NamedTuple):
    """What two samples are compared by, at one turn."""

    prompt: bytes
    answer: bytes
    action: bytes

    def pairs_with(self, other: "_TurnDigests") -> bool:
        return (
            self.prompt == other.prompt
            and self.answer != other.answer
            and self.action != other.action
        )


class _PlayedActions:
    """The actions that a sample's answers stood for, so that their wording counts for nothing."""

    def __init__(self) -> None:
        self._by_answer: dict[bytes, bytes] = {}

    def note(self, reply: Message, action: bytes) -> None:
        self._by_answer[_digest(_gist(reply))] = action

    def meaning(self, message: Message) -> list[Any]:
        """What a message adds to a prompt."""
        action = message["role"] == "assistant" and self._by_answer.get(_digest(_gist(message)))
        return [action.hex()] if action else _without_ids(message)


class Sample:
    """One actor's play in one trial, and what that earned. Its ticks are read when needed."""

    def __init__(self, store: Store, trial: str, actor: str, score: float) -> None:
        self._store, self._id, self.actor, self.score = store, trial, actor, score

    @cached_property
    def trial(self) -> TrialRecord:
        return self._store.trial(self._id)

    @cached_property
    def digests(self) -> list[_TurnDigests | None]:
        """For each turn. None where the actor gave no answer, or a coach replaced it."""
        return [
            each
            and _TurnDigests(each.prompt_digest, _digest(_gist(each.reply)), each.action_digest)
            for each in self._turns()
        ]

    @cached_property
    def _actions(self) -> dict[int, bytes]:
        """The digest of each tick's action."""
        return {
            record.tick: _digest(as_json(record.actions[self.actor]))
            for record in self.trial.history()
            if self.actor in record.actions
        }

    def answer(self, turn: int) -> _PlayedAnswer:
        return next(filter(None, islice(self._turns(), turn, None)))

    def _turns(self) -> Iterator[_PlayedAnswer | None]:
        """A model's own calls or, where the record has none, the actor's conversation."""
        if not any(call.is_exact for call in self.trial.calls(self.actor)):
            yield from self._chat_turns()
            return
        played = _PlayedActions()
        for tick, calls in groupby(self.trial.calls(self.actor), attrgetter("tick")):
            if (call := [*calls][-1]).was_played and call.is_exact:
                prompt, tools = call.messages, call.fields.get("tools")
                digest = _digest([tools, *map(played.meaning, prompt)])
                reply, action = reply_of(call), self._actions.get(tick, b"")
                played.note(reply, action)
                yield _PlayedAnswer(tick, prompt, len(prompt), tools, reply, digest, action)
            else:
                yield None

    def _chat_turns(self) -> Iterator[_PlayedAnswer | None]:
        for chat in read_conversations(ChosenSeats(self.trial, [self.actor])):
            digest, played = b"", _PlayedActions()
            for index, message in enumerate(chat.messages):
                if message["role"] == "assistant" and index in chat.ticks:
                    tick = chat.ticks[index]
                    action = self._actions.get(tick, b"")
                    played.note(message, action)
                    answer = (tick, chat.messages, index, chat.tools, message, digest, action)
                    yield _PlayedAnswer(*answer) if chat.chosen_by[index] == "actor" else None
                digest = _digest([digest.hex(), played.meaning(message)])


def pair_of(chosen: Sample, rejected: Sample, basis: str) -> dict[str, Any] | None:
    """Return the row of their first different actions for the same prompt, if there are any."""
    for turn, (one, other) in enumerate(zip(chosen.digests, rejected.digests, strict=False)):
        if one and other and one.pairs_with(other):
            better, worse = chosen.answer(turn), rejected.answer(turn)
            prompt = better.messages[: better.length]
            row = _turn_row(better.tick, prompt, better.tools, better.reply, worse.reply)
            sides = (chosen.trial, chosen.score), (rejected.trial, rejected.score)
            return row | _origin(basis, chosen.actor, *sides)
    return None


def why_unpaired(one: Sample, other: Sample) -> str:
    """Return the reason for two samples of which `pair_of` gives no row."""
    if not (any(one.digests) and any(other.digests)):
        return NO_ANSWER
    for own, others in zip(one.digests, other.digests, strict=False):
        if not (own and others):
            return NO_ANSWER
        if own.prompt != others.prompt:
            break
    return NO_DIFFERENCE


def _turn_row(
    tick: int, prompt: list[Message], tools: list[Any] | None, chosen: Message, rejected: Message
) -> dict[str, Any]:
    messages = for_trainer(prompt=prompt, chosen=[chosen], rejected=[rejected])
    return messages | ({"tools": tools} if tools else {}) | {"tick": tick}


def _origin(
    basis: str, actor: str, chosen: tuple[TrialRecord, float], rejected: tuple[TrialRecord, float]
) -> dict[str, Any]:
    return {
        "basis": basis,
        "actor": actor,
        "task": chosen[0].task,
        "variant": chosen[0].variant,
        "chosen_trial": chosen[0].id,
        "rejected_trial": rejected[0].id,
        "chosen_return": finite(chosen[1]),
        "rejected_return": finite(rejected[1]),
    }


def _correction_pairs(chosen: ChosenSeats) -> Iterator[dict[str, Any]]:
    """These hold however the trial ended. A fork's earlier corrections are its parent's."""
    trial = chosen.trial
    for actor in chosen.actors:
        both = trial, trial.returns[actor]
        for row in _corrected_turns(trial, actor) if may_be_coached(trial, actor) else ():
            if row["tick"] >= (trial.parent_tick or 0):
                yield row | _origin("coach", actor, both, both)


def _corrected_turns(trial: TrialRecord, actor: str) -> Iterator[dict[str, Any]]:
    """The coach gave no reasoning, so the model's is left out: a pair would count against it."""
    if any(trial.calls(actor)):
        for call, reply, differs in coach_answers(trial, actor):
            if differs and reply and call.reply and call.messages:
                own = call.reply | {"content": _without_reasoning(call)}
                yield _turn_row(call.tick, call.messages, call.fields.get("tools"), reply, own)
        return
    for chat in read_conversations(ChosenSeats(trial, [actor])):
        for index, proposal in chat.proposals.items():
            if proposal != chat.messages[index]:
                prompt, reply = chat.messages[:index], chat.messages[index]
                yield _turn_row(chat.ticks[index], prompt, None, reply, proposal)


def _without_reasoning(call: ModelCall) -> str:
    thoughts, rest = split_thoughts(text := text_of(call.reply or {}))
    return rest if thoughts and thoughts == (call.reasoning or "").strip() else text


def _best_and_worst(samples: list[Sample], basis: str) -> dict[str, Any] | str:
    """Return the pair, or why there is none. Samples that tie for a place are tried in turn."""
    if len(samples) < 2:
        return _TOO_FEW
    if _tie(min(each.score for each in samples), max(each.score for each in samples)):
        return _TIED
    best = _first_place(sorted(samples, key=attrgetter("score"), reverse=True))
    worst = _first_place(sorted(samples, key=attrgetter("score")))
    if not best or _tie(best[0].score, worst[0].score):
        return _TIED if len(best) > 1 else _TOO_FEW
    pairs = (pair_of(*each, basis) for each in product(best, worst))
    return next(filter(None, pairs), None) or why_unpaired(best[0], worst[0])


def _first_place(ranked: list[Sample]) -> list[Sample]:
    """Return the first sample that has an answer, and those that tie with it."""
    found: list[Sample] = []
    for sample in ranked:
        if found and not _tie(sample.score, found[0].score):
            break
        if any(sample.digests):
            found.append(sample)
    return found


def _tie(one: float, other: float) -> bool:
    """The same rewards, added in another order, may differ in their last digits."""
    return math.isclose(one, other, rel_tol=1e-12)


class _SamplesByTask:
    """The samples that count, of each task, actor and variant. They wait on disk."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting = Scratch("seats (task, actor, sample, trial, score)")

    def add(self, chosen: ChosenSeats) -> None:
        trial = chosen.trial
        task = json.dumps([trial.run, trial.label, trial.task, trial.variant], sort_keys=True)
        for actor in chosen.actors:
            score = chosen.earned(actor)[0]
            kept = score if chosen.counts and math.isfinite(score) else None
            row = (task, actor, trial.sample, trial.id, kept)
            self._waiting.write("INSERT INTO seats VALUES (?, ?, ?, ?, ?)", [row])

    def __iter__(self) -> Iterator[list[Sample]]:
        rows = self._waiting.read(
            "SELECT min(rowid) OVER (PARTITION BY task, actor) AS first, trial, actor, score"
            " FROM seats ORDER BY first, sample"
        )
        for _, group in groupby(rows, itemgetter(0)):
            yield [Sample(self._store, *row[1:]) for row in group if row[-1] is not None]


def _gist(reply: Message) -> list[Any]:
    """What an answer says: its tool calls or else its text, but never its reasoning."""
    calls = [each["function"] for each in converted(reply).get("tool_calls", ())]
    return calls or [without_thoughts(text_of(reply))]


def _without_ids(message: Message) -> list[Any]:
    """A server gives each tool call a new id, which does not make a prompt another."""
    plain = converted(message)
    calls = [each["function"] for each in plain.get("tool_calls", ())]
    return [plain["role"], plain["content"], calls]


def _digest(value: Any) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()
