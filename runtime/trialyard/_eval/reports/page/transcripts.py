"""A trial as some of its seats saw it: a model's conversation, or observations and actions."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from trialyard._base.figures import counted
from trialyard._spaces.text_form import message_text, signal_text, to_text, turn_text
from trialyard._store.history import TickRecord
from trialyard._store.reader import TrialRecord

_FIRST_TICKS = 8
_LAST_TICKS = 4
_LONGEST_TEXT = 3_000


class Passage(NamedTuple):
    """One thing that was seen or said."""

    kind: str
    """system, seen, said, refused or remark."""
    heading: str
    text: str = ""


def transcript(record: TrialRecord, actors: Sequence[str]) -> list[Passage]:
    """Of a long trial it has the first and the last ticks in which these actors had a part."""
    ticks = (tick for tick in record.history() if _involves(tick, actors))
    first = list(islice(ticks, _FIRST_TICKS))
    last = deque(enumerate(ticks), _LAST_TICKS)
    passages = []
    if config := record.parameters["environment"]["config"]:
        passages.append(Passage("system", "The environment's config", turn_text(config)))
    passages += [each for tick in first for each in _passages(tick, actors)]
    if last and (skipped := last[0][0]):
        passages.append(Passage("remark", f"{counted(skipped, 'tick')} left out"))
    passages += [each for _, tick in last for each in _passages(tick, actors)]
    return [each._replace(text=_shortened(each.text)) for each in passages]


def _involves(tick: TickRecord, actors: Sequence[str]) -> bool:
    return any(actor in tick.observations or actor in tick.rewards for actor in actors)


def _passages(tick: TickRecord, actors: Sequence[str]) -> Iterator[Passage]:
    for actor in actors:
        exchange = tick.action_info.get(actor, {}).get("llm")
        if isinstance(exchange, Mapping) and isinstance(exchange.get("messages"), list):
            yield from _conversation(tick, actor, exchange)
        else:
            yield from _turn(tick, actor)
        if actor in tick.rewards:
            yield Passage("remark", f"{actor} earns {tick.rewards[actor]:g}")


def _turn(tick: TickRecord, actor: str) -> Iterator[Passage]:
    if actor in tick.observations:
        signals = [
            signal_text(each["source"], each["text"], each["data"])
            for each in tick.signals
            if actor in each["to"]
        ]
        seen = tick.observations[actor], tick.choices.get(actor), signals, tick.info.get(actor)
        if text := turn_text(*seen):
            yield Passage("seen", f"Tick {tick.tick}: {actor} sees", text)
    if actor in tick.actions:
        verb = "plays its default" if tick.statuses[actor] == "default" else "plays"
        yield Passage("said", f"{actor} {verb}", to_text(tick.actions[actor]))
    for each in tick.messages:
        if actor in each["to"]:
            yield Passage("seen", f"To {actor}", message_text(each["sender"], each["payload"]))


def _conversation(tick: TickRecord, actor: str, exchange: Mapping[str, Any]) -> Iterator[Passage]:
    for message in _mappings(exchange["messages"]):
        text = to_text(message.get("content", ""))
        if message.get("role") == "system":
            yield Passage("system", f"The system prompt of {actor}", text)
        else:
            yield Passage("seen", f"Tick {tick.tick}: {actor} is asked", text)
    for attempt in _mappings(exchange.get("failed")):
        answer, error = attempt.get("answer"), to_text(attempt.get("error"))
        if answer is None:
            yield Passage("refused", f"{actor} got no answer from its server", error)
        else:
            yield Passage("refused", f"{actor} gives a bad answer", f"{to_text(answer)}\n\n{error}")
    if exchange.get("fallback"):
        yield Passage("refused", f"{actor} falls back to", to_text(tick.actions.get(actor)))
    else:
        yield Passage("said", f"{actor} answers", to_text(exchange.get("answer")))


def _mappings(items: object) -> list[Mapping[str, Any]]:
    """Any actor can put anything in its info."""
    return [each for each in items if isinstance(each, Mapping)] if isinstance(items, list) else []


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_TEXT:
        return text
    half, skipped = _LONGEST_TEXT // 2, counted(len(text) - _LONGEST_TEXT, "character")
    return f"{text[:half]}\n[{skipped} left out]\n{text[-half:]}"
