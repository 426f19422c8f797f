"""Trials as a model's calls: a row for each answer that was played."""

from collections.abc import Iterable, Iterator
from typing import Any

from trialyard._base.figures import counted
from trialyard._store.exports.chosen_seats import ChosenSeats, Warn
from trialyard._store.exports.trainer_form import (
    MESSAGES,
    converted,
    finite,
    for_trainer,
    reply_of,
)
from trialyard._store.model_calls import ModelCall, calls_of

CALL_COLUMNS = {
    "prompt": MESSAGES,
    "completion": MESSAGES,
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
    "counts": "bool",
}


def call_rows(seats: Iterable[ChosenSeats], warn: Warn, as_sent: bool) -> Iterator[dict[str, Any]]:
    """Yield the rows. Unless they are to be `as_sent`, prompts are put in a trainer's form."""
    rows = inexact = uncounted = unfit = 0
    for chosen, actor, call in _played(seats):
        trial, reply = chosen.trial, reply_of(call)
        messages = for_trainer(prompt=call.messages, completion=[reply])
        if as_sent:
            unfit += messages["prompt"] != call.messages
            messages = {"prompt": call.messages, "completion": [converted(reply)]}
        rows += 1
        inexact += not call.is_exact
        uncounted += not chosen.counts
        yield messages | {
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
            "counts": chosen.counts,
        }
    if not rows:
        warn("No model's answer was played in these trials. `--format chat` takes any actor.")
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


def _played(seats: Iterable[ChosenSeats]) -> Iterator[tuple[ChosenSeats, str, ModelCall]]:
    for chosen in seats:
        first = chosen.trial.parent_tick or 0  # a fork's earlier answers are its parent's
        for actor in chosen.actors:
            for call in calls_of(chosen.trial, actor):
                if call.was_played and call.messages and call.tick >= first:
                    yield chosen, actor, call
