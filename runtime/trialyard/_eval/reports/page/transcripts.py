"""A trial as some of its seats saw it: a model's conversation, or observations and actions."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from trialyard._base.figures import counted
from trialyard._hosted.llm.answers import without_thoughts
from trialyard._spaces.text_form import message_text, signal_text, to_text, turn_text
from trialyard._store.exports.model_turns import Message, ModelTurn, ModelTurns
from trialyard._store.exports.trainer_form import text_of
from trialyard._store.history import TickRecord
from trialyard._store.trial_record import TrialRecord

_FIRST_TICKS = 8
_LAST_TICKS = 4
_LONGEST_TEXT = 3_000
_PLAYS = {"actor": "plays", "default": "plays its default", "coach": "plays its coach's action"}


class Passage(NamedTuple):
    """One thing that was seen or said."""

    kind: str
    """system, seen, reasoning, said, refused or remark."""
    heading: str
    text: str = ""


SeenTick = tuple[TickRecord, dict[str, list[ModelTurn]]]
"""A tick, and the turns of each actor's model in it."""


def transcript(record: TrialRecord, actors: Sequence[str]) -> list[Passage]:
    """Of a long trial it has the first and the last ticks in which these actors had a part."""
    ticks = _ticks_seen(record, actors)
    first = list(islice(ticks, _FIRST_TICKS))
    last = deque(enumerate(ticks), _LAST_TICKS)
    passages = []
    if config := record.parameters["environment"]["config"]:
        passages.append(Passage("system", "The environment's config", turn_text(config)))
    passages += [each for tick in first for each in passages_of(*tick)]
    if last and (skipped := last[0][0]):
        passages.append(Passage("remark", f"{counted(skipped, 'tick')} left out"))
    passages += [each for _, tick in last for each in passages_of(*tick)]
    return [each._replace(text=shortened(each.text)) for each in passages]


def _ticks_seen(record: TrialRecord, actors: Sequence[str]) -> Iterator[SeenTick]:
    """Yield the ticks in which these actors had a part."""
    models = {actor: ModelTurns(actor) for actor in actors}
    for tick in record.history():
        turns = {actor: each.all_at(tick) for actor, each in models.items()}
        if involves(tick, actors):
            yield tick, turns


def involves(tick: TickRecord, actors: Sequence[str]) -> bool:
    parts = tick.observations, tick.rewards, tick.unplayed_info
    return any(actor in part for actor in actors for part in parts)


def passages_of(tick: TickRecord, turns: Mapping[str, list[ModelTurn]]) -> Iterator[Passage]:
    for actor, own in turns.items():
        called = [turn for turn in own if turn.calls]
        for turn in called:
            yield from _conversation(tick, actor, turn)
        if not (called and called[-1].has_action):
            is_shown = any(turn.calls[0].tick == tick.tick for turn in called)
            yield from _turn(tick, actor, is_shown)
        if actor in tick.rewards:
            yield Passage("remark", f"{actor} earns {tick.rewards[actor]:g}")


def _turn(tick: TickRecord, actor: str, is_shown: bool) -> Iterator[Passage]:
    """If the observation `is_shown` already, as a model's question, it is left out."""
    if actor in tick.observations and not is_shown:
        signals = [
            signal_text(each["source"], each["text"], each["data"])
            for each in tick.signals
            if actor in each["to"]
        ]
        seen = tick.observations[actor], tick.choices.get(actor), signals, tick.info.get(actor)
        if text := turn_text(*seen):
            yield Passage("seen", f"Tick {tick.tick}: {actor} sees", text)
    if actor in tick.actions:
        verb = _PLAYS[tick.chosen_by[actor]]
        yield Passage("said", f"{actor} {verb}", to_text(tick.actions[actor]))
    for each in tick.messages:
        if actor in each["to"]:
            yield Passage("seen", f"To {actor}", message_text(each["sender"], each["payload"]))


def _conversation(tick: TickRecord, actor: str, turn: ModelTurn) -> Iterator[Passage]:
    number = tick.tick if turn.has_action else turn.calls[0].tick
    for message in turn.unseen:
        if message["role"] == "system":
            yield Passage("system", f"The system prompt of {actor}", text_of(message))
        else:
            verb = "gets its tool's result" if message["role"] == "tool" else "is asked"
            yield Passage("seen", f"Tick {number}: {actor} {verb}", text_of(message))
    for call in turn.calls:
        if call.reasoning:
            yield Passage("reasoning", f"The reasoning of {actor}", to_text(call.reasoning))
        error = "" if call.error is None else to_text(call.error)
        if call.reply is None:
            yield Passage("refused", f"{actor} got no answer from its server", error)
        elif error:
            said = f"{_reply_text(call.reply, call.reasoning)}\n\n{error}"
            verb = "gives a bad answer" if turn.has_action else "answers, and is not played"
            yield Passage("refused", f"{actor} {verb}", said)
        else:
            verb = "calls a tool" if call.reply.get("tool_calls") else "answers"
            yield Passage("said", f"{actor} {verb}", _reply_text(call.reply, call.reasoning))
    if not turn.has_action:
        yield Passage("remark", f"Nothing of this was played for {actor} on tick {number}")
    elif tick.chosen_by.get(actor) == "coach":
        yield Passage("said", f"{actor} {_PLAYS['coach']}", to_text(tick.actions[actor]))
    elif tick.statuses[actor] == "default":
        yield Passage("refused", f"{actor} falls back to", to_text(tick.actions.get(actor)))


def _reply_text(reply: Message, reasoning: str | None) -> str:
    text = without_thoughts(text_of(reply)) if reasoning else text_of(reply)
    functions = (each["function"] for each in reply.get("tool_calls") or ())
    calls = [f"{each['name']}({to_text(each['arguments'])})" for each in functions]
    return "\n".join(filter(None, [text, *calls]))


def shortened(text: str, longest: int = _LONGEST_TEXT) -> str:
    if len(text) <= longest:
        return text
    half, skipped = longest // 2, counted(len(text) - longest, "character")
    return f"{text[:half]}\n[{skipped} left out]\n{text[-half:]}"
