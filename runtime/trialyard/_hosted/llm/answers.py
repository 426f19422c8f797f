"""A language model's answers: the schema that they must fit, and the parser of its text."""

import json
import re
from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

from trialyard._base.errors import Problem
from trialyard._config.problems import snake_case
from trialyard._spaces.json_actions import BadAction
from trialyard._spaces.json_schemas import only_property
from trialyard._spaces.legal_actions import LegalActions
from trialyard._spaces.model import Schema

DEFAULT_ANSWER = "x-answer"
"""The key of an action's shape by which an environment says how models are to answer."""
HOSTED_TOOLS = "x-tools"
"""The key of an action's shape that lists a hosted environment's own tools, in MCP's form."""

_WRAPPER = "action"
_LISTS_TOOLS = {"const": "list_tools"}
_TAG = re.compile(r"(?i:<(/?)(?:think|thinking|reasoning|thought)>)|\[(/?)THINK\]")
_OPENING_THOUGHT = re.compile(
    r"\s*(?:<think>(.*?)(?:</think>|\Z)|\[THINK\](.*?)(?:\[/THINK\]|\Z))", re.DOTALL
)
_ANALYSIS_CHANNEL = re.compile(
    r"\s*(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>(.*?)"
    r"(?:<\|channel\|>final[^\n{]{0,40}?<\|message\|>|\Z)|analysis(.*?)assistantfinal",
    re.DOTALL,
)
"""gpt-oss's reasoning: with its special tokens, or as it reads once a server has removed them."""
_END_OF_CHANNEL = re.compile(r"<\|(?:end|return)\|>(?:<\|start\|>assistant)?\s*\Z")
_OBJECT_START = re.compile(r'\{\s*["}]')
_FIRST_KEY = re.compile(r"""\{\s*["']?(\w+)["']?\s*:""")
_MOST_BROKEN_OBJECTS = 200
_decoder = json.JSONDecoder(strict=False)  # models write line breaks inside strings


def answer_schema(legal: LegalActions) -> Schema:
    """The schema of an answer. Servers want an object, so any other action goes inside one."""
    inner = {k: v for k, v in legal.schema.items() if k not in (DEFAULT_ANSWER, HOSTED_TOOLS)}
    if not _is_wrapped(legal):
        return inner
    return {**only_property(_WRAPPER, inner), "additionalProperties": False}


def neutral_action(legal: LegalActions, rng: Random) -> Any:
    """What a seat with no default plays. To list an environment's tools calls none of them."""
    for form in legal.schema.get("anyOf", ()):
        if isinstance(form, dict) and form.get("properties", {}).get("type") == _LISTS_TOOLS:
            with suppress(BadAction):
                return legal.read({"type": _LISTS_TOOLS["const"]})
    return legal.neutral(rng)


def bad_answer(mistake: str) -> BadAction:
    return BadAction([Problem("", mistake)])


def split_thoughts(answer: str) -> tuple[str, str]:
    """The reasoning that is marked anywhere around a JSON answer, and the rest of the answer."""
    if channels := _split_channels(answer):
        return channels
    tags = list(_TAG.finditer(answer))
    edges = [edge for _, *span in objects_in(answer) for edge in span] if tags else []
    thoughts, kept, position, is_open = list[str](), list[str](), 0, False
    for tag in tags:
        is_end = bool(tag[1] or tag[2])
        if (is_open and not is_end) or bisect(edges, tag.start()) % 2:
            continue  # a tag inside JSON is part of the action
        (thoughts if is_open else kept).append(answer[position : tag.start()])
        if is_end and not is_open:  # a template may have opened the tag itself
            thoughts, kept = thoughts + kept, []
        position, is_open = tag.end(), not is_end
    if not position:
        return "", answer
    (thoughts if is_open else kept).append(answer[position:])
    return "\n".join(thoughts).strip(), "".join(kept).strip()


def split_opening_thought(answer: str, has_reasoning_apart: bool) -> tuple[str, str]:
    """The reasoning that opens an answer in free text, and the rest, in which a tag is a word."""
    if channels := _split_channels(answer):
        return channels
    if opening := _OPENING_THOUGHT.match(answer):
        return (opening[1] or opening[2] or "").strip(), answer[opening.end() :].strip()
    thought, end, rest = answer.partition("</think>")
    if end and not has_reasoning_apart and "<think>" not in thought:  # a template opened the tag
        return thought.strip(), rest.strip()
    return "", answer


def _split_channels(answer: str) -> tuple[str, str] | None:
    if not (analysis := _ANALYSIS_CHANNEL.match(answer)):
        return None
    thought, rest = analysis[1] or analysis[2] or "", answer[analysis.end() :]
    return _END_OF_CHANNEL.sub("", thought).strip(), _END_OF_CHANNEL.sub("", rest).strip()


def without_thoughts(answer: str) -> str:
    return split_thoughts(answer)[1].strip()


def action_in(answer: str, legal: LegalActions) -> Any:
    """The action of the last answer in the text. Raises `BadAction` if it is absent or illegal.

    An object with none of the keys that were asked for, such as a quoted board, is no answer.
    """
    text, keys = without_thoughts(answer), answer_schema(legal).get("properties", {})

    def is_asked_for(key: str) -> bool:
        return not keys or key in keys or snake_case(key) in keys or key == _WRAPPER

    found = list(objects_in(text))
    if not found:
        raise bad_answer("The answer holds no complete JSON object.")
    data, start, end = ([e for e in found if any(map(is_asked_for, e[0]))] or found)[-1]
    edges = [end, *(edge for _, *span in found if span[0] > start for edge in span), len(text)]
    rest = "".join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
    if any(map(is_asked_for, _FIRST_KEY.findall(rest))):
        raise bad_answer("The last answer is no complete JSON object.")
    if re.match(r"\s*\]", rest) and text[:start].rstrip().endswith(("[", ",")):
        raise bad_answer("The answer must be one JSON object, not a list.")
    return action_of(data, legal)


def action_of(data: dict[str, Any], legal: LegalActions) -> Any:
    """The action of an object that is to fit `answer_schema`. Raises `BadAction`."""
    if _is_wrapped(legal):
        if data.keys() != {_WRAPPER}:
            raise bad_answer(f'The answer must have the key "{_WRAPPER}", and no other.')
        return legal.read(data[_WRAPPER])
    action = legal.read(data)
    given = {*data, *map(snake_case, data)}
    if missing := [key for key in legal.schema.get("required", ()) if key not in given]:
        raise bad_answer(f'The answer has no "{missing[0]}".')
    return action


def _is_wrapped(legal: LegalActions) -> bool:
    return bool(legal.schema.get("type") != "object")


def objects_in(text: str) -> Iterator[tuple[Any, int, int]]:
    """The JSON objects amid prose, each with where it starts and ends."""
    position = broken = 0
    while broken < _MOST_BROKEN_OBJECTS and (start := _OBJECT_START.search(text, position)):
        try:
            data, position = _decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:  # a part of a broken object is no answer
            position, broken = max(error.pos, start.start() + 1), broken + 1
        except (ValueError, RecursionError):
            return
        else:
            yield data, start.start(), position
