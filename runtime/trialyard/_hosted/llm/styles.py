"""The three ways for a model to answer: in JSON, in text, or by calling a tool."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._config.scalars import quoted
from trialyard._hosted.llm import answers, texts
from trialyard._hosted.llm.answers import bad_answer, without_thoughts
from trialyard._hosted.llm.call_log import tool_call
from trialyard._hosted.llm.completions import Completion, ToolCall
from trialyard._hosted.llm.conversation import ChatMessage, chat_message
from trialyard._hosted.llm.settings import ModelSettings
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.internals import action_space_of, observation_space_of
from trialyard._sessions.text_seats import legal_actions, observation_legend
from trialyard._spaces.json_actions import BadAction
from trialyard._spaces.json_form import to_json
from trialyard._spaces.legal_actions import LegalActions
from trialyard._spaces.model import Schema, paragraphs
from trialyard._spaces.text_form import to_text, turn_text, view_text
from trialyard._spaces.tools import (
    ACT,
    REFUSED_AT_THE_TOP,
    Tool,
    arguments_schema,
    flat_tools,
    hosted_tools,
)

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_NAME = 64
_RESULT_WRAPPER = ("tool_name", "result", "error", "metadata")


class Style(ABC):
    """A way to answer: what a model is told, and what is made of its replies."""

    adds_words = False
    """Whether the model is told more than its observations: news, and its mistakes."""
    advice = ""
    """What it is told after a mistake."""

    def __init__(self, session: ActorSession, settings: ModelSettings) -> None:
        self._session = session
        self._settings = settings

    @abstractmethod
    def system(self) -> str: ...

    @abstractmethod
    def view(self, seen: Any, info: dict[str, Any]) -> str: ...

    @abstractmethod
    def turn(
        self, seen: Any, info: dict[str, Any], legal: LegalActions, news: list[str], shown: bool
    ) -> str:
        """The text of a turn. `shown` says whether pictures go with it."""

    @abstractmethod
    def action(self, reply: Completion, legal: LegalActions) -> Any:
        """Raises `BadAction`."""

    def schema(self, legal: LegalActions) -> Schema | None:
        return None

    def tools(self, legal: LegalActions) -> Sequence[dict[str, Any]]:
        return ()

    def split(self, reply: Completion) -> tuple[str, str]:
        """The reasoning in the reply's text, and the rest of that text."""
        return answers.split_thoughts(reply.text)

    def remembered(self, reply: Completion) -> ChatMessage:
        """The reply as later requests have it."""
        return chat_message("assistant", without_thoughts(reply.text) or "(nothing)")


class _ExplainedStyle(Style):
    """A style in which the seat explains itself, and gives each turn with its news."""

    adds_words = True

    @abstractmethod
    def _rules(self) -> str: ...

    def system(self) -> str:
        legend = observation_legend(self._session)
        meanings = legend and f"What the parts of an observation mean:\n{legend}"
        return "\n\n".join(filter(None, [self._settings.prompt.strip(), meanings, self._role()]))

    def _role(self) -> str:
        return f'You play as "{self._session.name}". {self._rules()}'

    def view(self, seen: Any, info: dict[str, Any]) -> str:
        return view_text(seen, info)

    def turn(
        self, seen: Any, info: dict[str, Any], legal: LegalActions, news: list[str], shown: bool
    ) -> str:
        return turn_text(seen, legal.choices, news, info)


class JsonStyle(_ExplainedStyle):
    """The model answers with a JSON object."""

    advice = "Answer again, in JSON only."

    def _rules(self) -> str:
        return (
            "Each message shows what you have seen since your last action. Answer with your next "
            "action alone: one JSON object that keeps to any allowed values and fits this JSON "
            f"Schema.\n{to_text(answers.answer_schema(legal_actions(self._session)))}"
        )

    def schema(self, legal: LegalActions) -> Schema:
        schema = answers.answer_schema(legal)
        return schema if schema.keys().isdisjoint(REFUSED_AT_THE_TOP) else arguments_schema(schema)

    def action(self, reply: Completion, legal: LegalActions) -> Any:
        return answers.action_in(reply.text, legal)


class TextStyle(Style):
    """The model reads observations word for word, and its reply is the action."""

    def __init__(self, session: ActorSession, settings: ModelSettings) -> None:
        super().__init__(session, settings)
        self._observation = observation_space_of(session).model
        action = action_space_of(session).model
        texts.check_text_seat(self._observation, action, settings.pictures)
        self._field = texts.action_field(action)

    def system(self) -> str:
        return self._settings.prompt

    def view(self, seen: Any, info: dict[str, Any]) -> str:
        try:
            return texts.text_of(to_json(seen), self._observation, self._settings.pictures)
        except UsageError:  # a waiting seat is often given a placeholder
            return ""

    def turn(
        self, seen: Any, info: dict[str, Any], legal: LegalActions, news: list[str], shown: bool
    ) -> str:
        told = [*filter(None, news), texts.text_of(to_json(seen), self._observation, shown)]
        following = [*told[1:], None]
        return "\n\n".join(a for a, b in zip(told, following, strict=True) if a and a != b)

    def split(self, reply: Completion) -> tuple[str, str]:
        return answers.split_opening_thought(reply.text, bool(reply.reasoning))

    def action(self, reply: Completion, legal: LegalActions) -> Any:
        text = self.split(reply)[1]
        if not text.strip():
            raise bad_answer("The reply has no text.")
        with suppress(BadAction):
            return legal.read({self._field: text} if self._field else text)
        return legal.read({self._field: text.strip()} if self._field else text.strip())

    def remembered(self, reply: Completion) -> ChatMessage:
        return chat_message("assistant", self.split(reply)[1])

    def answer_for(self, action: Any) -> ChatMessage:
        """The reply that would have given this action."""
        given = to_json(action)
        return chat_message(
            "assistant", to_text(given.get(self._field, "") if self._field else given)
        )


class ToolStyle(_ExplainedStyle):
    """The model acts by a native tool call, whose result is what it sees next."""

    advice = "Call one of the tools."

    def __init__(self, session: ActorSession, settings: ModelSettings) -> None:
        super().__init__(session, settings)
        self._model = model = action_space_of(session).model
        self._hosted = hosted_tools((model.document or {}).get(answers.HOSTED_TOOLS, ()))
        self._members = [each for each in flat_tools(model) if each.name in model.in_json.fields]
        self._ids: set[str] = set()

    def _rules(self) -> str:
        return (
            "Act by calling one tool, and keep to any allowed values. Its result shows what you "
            "have seen since."
        )

    def turn(
        self, seen: Any, info: dict[str, Any], legal: LegalActions, news: list[str], shown: bool
    ) -> str:
        return super().turn(_tool_result(seen) if self._hosted else seen, info, legal, news, shown)

    def tools(self, legal: LegalActions) -> list[dict[str, Any]]:
        return [
            {
                "type": "function",
                "function": {"name": name, "description": e.description, "parameters": e.schema},
            }
            for name, e in self._offered(legal).items()
        ]

    def _offered(self, legal: LegalActions) -> dict[str, Tool]:
        """By names that servers take."""
        offered: dict[str, Tool] = {}
        for tool in self._hosted or self._action_tools(legal):
            name = _fit_name(tool.name)
            offered[f"{len(offered)}_{name}"[:_LONGEST_NAME] if name in offered else name] = tool
        return offered

    def _action_tools(self, legal: LegalActions) -> list[Tool]:
        if self._members[1:] and (
            left := [e for e in self._members if e.name in legal.model.fields]
        ):
            return left
        description = paragraphs("Take an action.", self._model.description)
        return [Tool(ACT, description, arguments_schema(answers.answer_schema(legal)), dict)]

    def action(self, reply: Completion, legal: LegalActions) -> Any:
        if not reply.tool_calls:
            raise bad_answer("The reply calls no tool.")
        call, offered = reply.tool_calls[-1], self._offered(legal)
        if (tool := offered.get(call.name)) is None:
            raise bad_answer(f"There is no tool {quoted(call.name)}. {suggest(call.name, offered)}")
        if (arguments := _arguments(call)) is None:
            raise bad_answer("The arguments are no JSON object.")
        if not (self._hosted or tool in self._members):
            return answers.action_of(arguments, legal)
        if missing := [key for key in tool.schema.get("required", ()) if key not in arguments]:
            raise bad_answer(f'The call has no "{missing[0]}".')
        if not self._hosted and (extra := arguments.keys() - tool.schema["properties"].keys()):
            raise bad_answer(f"The tool has no argument {quoted(min(extra))}.")
        return legal.read(tool.action(arguments))

    def remembered(self, reply: Completion) -> ChatMessage:
        """Servers refuse a history with broken arguments, or with an id that comes twice."""
        if not reply.tool_calls:
            return super().remembered(reply)
        calls = []
        for call in reply.tool_calls:
            call_id = f"call{len(self._ids):05}" if call.id in self._ids else call.id
            self._ids.add(call_id)
            is_whole = call.arguments.strip() and _arguments(call) is not None
            calls.append(
                tool_call(call_id, _fit_name(call.name), call.arguments if is_whole else "{}")
            )
        return {**chat_message("assistant", without_thoughts(reply.text)), "tool_calls": calls}


STYLES: dict[str, Callable[[ActorSession, ModelSettings], Style]] = {
    "json": JsonStyle,
    "text": TextStyle,
    "tools": ToolStyle,
}


def _tool_result(seen: Any) -> Any:
    """What a hosted tool gave, without OpenEnv's wrapper. Any other observation stays whole."""
    if not (isinstance(seen, dict) and "tool_name" in seen and seen.keys() & {"result", "error"}):
        return seen
    result, error = seen.get("result"), seen.get("error")
    if error:
        result = f"Error: {error.get('message', error) if isinstance(error, dict) else error}"
    elif isinstance(result, dict) and isinstance(parts := result.get("content"), list) and parts:
        text = "\n".join(to_text(e.get("text", e) if isinstance(e, dict) else e) for e in parts)
        result = f"Error: {text}" if result.get("is_error") else text
    others = {key: each for key, each in seen.items() if key not in _RESULT_WRAPPER}
    if seen.get("metadata"):
        others["metadata"] = seen["metadata"]
    return {"result": result, **others} if others else to_text(result)


def _arguments(call: ToolCall) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _fit_name(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", name)[:_LONGEST_NAME] or "_"
