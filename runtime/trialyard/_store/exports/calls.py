"""Trials as a model's calls: a row for each answer that was played, its own or its coach's."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import merge
from operator import attrgetter
from typing import Any

from trialyard._base.figures import counted, finite
from trialyard._core.rewards import COACH_PART
from trialyard._store.exports.chosen_seats import ChosenSeats, Warn
from trialyard._store.exports.coach_answers import coach_answers, may_be_coached, unwritten_warning
from trialyard._store.exports.model_turns import Message
from trialyard._store.exports.trainer_form import (
    MESSAGES,
    converted,
    for_trainer,
    reply_of,
)
from trialyard._store.model_calls import ModelCall
from trialyard._store.trial_record import TrialRecord

CALL_COLUMNS = {
    "prompt": MESSAGES,
    "completion": MESSAGES,
    "chosen_by": "string",
    "tools": None,
    "prompt_ids": ["int64"],
    "completion_ids": ["int64"],
    "logprobs": ["float64"],
    "finish_reason": "string",
    "trial": "string",
    "actor": "string",
    "tick": "int64",
    "task": "string",
    "sample": "int64",
    "variant": None,
    "return": "float64",
    "coach_reward": "float64",
    "counts": "bool",
}


def call_rows(seats: Iterable[ChosenSeats], warn: Warn, as_sent: bool) -> Iterator[dict[str, Any]]:
    """Yield the rows. Unless they are to be `as_sent`, prompts are put in a trainer's form."""
    rows = inexact = uncounted = unfit = coached = unwritten = 0
    for chosen, actor, call, coach_reward in _played(seats):
        if not (call.was_played or call.reply):
            unwritten += 1
            continue
        trial, reply = chosen.trial, reply_of(call)
        messages = for_trainer(prompt=call.messages, completion=[reply])
        if as_sent:
            unfit += messages["prompt"] != call.messages
            messages = {"prompt": call.messages, "completion": [converted(reply)]}
        rows += 1
        inexact += not call.is_exact
        coached += not call.was_played
        uncounted += not chosen.counts
        yield messages | {
            "chosen_by": "actor" if call.was_played else "coach",
            "tools": call.fields.get("tools"),
            "prompt_ids": call.prompt_ids,
            "completion_ids": call.completion_ids,
            "logprobs": call.logprobs,
            "finish_reason": call.finish_reason,
            "trial": trial.id,
            "actor": actor,
            "tick": call.tick,
            "task": trial.task,
            "sample": trial.sample,
            "variant": trial.variant,
            "return": finite(chosen.earned(actor)[0]),
            "coach_reward": finite(coach_reward),
            "counts": chosen.counts,
        }
    if not rows:
        warn("No model's answer was played in these trials. `--format chat` takes any actor.")
    if coached:
        warn(
            f"In {counted(coached, 'row')} the completion is a coach's action, which the model "
            'did not sample. There `chosen_by` is "coach".'
        )
    if unwritten:
        warn(unwritten_warning(counted(unwritten, "turn")))
    if inexact:
        warn(
            f"The record lacks the request of {counted(inexact, 'row')}. There `prompt` is the "
            "whole conversation so far, of which the model may have seen less."
        )
    if uncounted:
        warn(
            f"In {counted(uncounted, 'row')} the return says little of the model, since the trial "
            "is not complete or a server failed. There `counts` is false."
        )
    if unfit:
        warn(
            f"In {counted(unfit, 'row')} the prompt has tool calls or pictures as they were sent, "
            "which most chat templates misread. To train on them, export to a .parquet file."
        )


def _played(seats: Iterable[ChosenSeats]) -> Iterator[tuple[ChosenSeats, str, ModelCall, float]]:
    """Yield each turn's call, and what a coach gave for its action."""
    for chosen in seats:
        first = chosen.trial.parent_tick or 0  # a fork's earlier answers are its parent's
        for actor in chosen.actors:
            rewards = _coach_rewards(chosen.trial, actor)
            for call in _answers(chosen.trial, actor):
                if call.messages and call.tick >= first:
                    yield chosen, actor, call, rewards.get(call.tick, 0.0)


def _answers(trial: TrialRecord, actor: str) -> Iterator[ModelCall]:
    """Yield the calls that were played and, in order among them, those with a coach's reply."""
    own = (call for call in trial.calls(actor) if call.was_played)
    coached = (_with_reply(call, reply) for call, reply, _ in coach_answers(trial, actor))
    return merge(own, coached, key=attrgetter("tick"))


def _with_reply(call: ModelCall, reply: Message | None) -> ModelCall:
    """Nothing that came with the model's own reply is true of this one."""
    return replace(
        call, reply=reply, reasoning=None, finish_reason=None, completion_ids=None, logprobs=None
    )


def _coach_rewards(trial: TrialRecord, actor: str) -> dict[int, float]:
    rows = trial.transitions(actor) if may_be_coached(trial, actor) else ()
    return {row.tick: row.parts[COACH_PART] for row in rows if COACH_PART in row.parts}
