"""The three ways to answer, for a model that coaches. An action of None accepts the proposal."""

from collections.abc import Callable
from typing import Any

from trialyard._hosted.llm import answers
from trialyard._hosted.llm.answers import bad_answer, objects_in, without_thoughts
from trialyard._hosted.llm.completions import Completion
from trialyard._hosted.llm.settings import ModelSettings
from trialyard._hosted.llm.styles import JsonStyle, Style, TextStyle, ToolStyle
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.text_seats import legal_actions
from trialyard._spaces.json_schemas import only_property
from trialyard._spaces.legal_actions import LegalActions
from trialyard._spaces.model import Schema
from trialyard._spaces.text_form import to_text
from trialyard._spaces.tools import Tool

_CORRECTION = "correction"
_ACCEPT = "accept"
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}


def proposal_text(session: ActorSession) -> str:
    """The end of each of a coach's turns."""
    if session.proposal is None:
        return f'"{session.seat}" has proposed nothing so far.'
    return f'"{session.seat}" proposes: {to_text(session.proposal)}'


def _role(session: ActorSession) -> str:
    return (
        f'You coach "{session.seat}". Each turn shows what it has seen, and the action that it '
        "proposes. You may accept that, or give another action, which is played in its place."
    )


class _JsonCoach(JsonStyle):
    """The model answers with a correction, which may be null."""

    def _role(self) -> str:
        return (
            f'{_role(self._session)} Answer with one JSON object alone: {{"{_CORRECTION}": null}} '
            "accepts. It must keep to any allowed values and fit this JSON Schema.\n"
            f"{to_text(self.schema(legal_actions(self._session)))}"
        )

    def schema(self, legal: LegalActions) -> Schema:
        answer = only_property(_CORRECTION, super().schema(legal), nullable=True)
        return {**answer, "additionalProperties": False}

    def action(self, reply: Completion, legal: LegalActions) -> Any:
        found = [e for e, _, _ in objects_in(without_thoughts(reply.text)) if _CORRECTION in e]
        if not found:
            raise bad_answer(f'The answer holds no JSON object with the key "{_CORRECTION}".')
        if (correction := found[-1][_CORRECTION]) is None:
            return None
        if isinstance(correction, dict):
            return answers.action_of(correction, legal)
        return legal.read(correction)


class _TextCoach(TextStyle):
    """The model answers with one word, or with the text to play."""

    def system(self) -> str:
        rules = f"Answer with the one word {_ACCEPT.upper()}, or else with that action alone."
        return f"{super().system().strip()}\n\n{_role(self._session)} {rules}".lstrip()

    def action(self, reply: Completion, legal: LegalActions) -> Any:
        accepts = self.split(reply)[1].strip(" \n.!*`\"'").lower() == _ACCEPT
        return None if accepts else super().action(reply, legal)


class _ToolCoach(ToolStyle):
    """The model has one more tool, which accepts."""

    def _role(self) -> str:
        return f"{_role(self._session)} {self._rules()}"

    def _offered(self, legal: LegalActions) -> dict[str, Tool]:
        offered = super()._offered(legal)
        name = _ACCEPT
        while name in offered:  # the game may have such a move
            name += "_proposal"
        return offered | {
            name: Tool(name, "Let the proposed action be played.", _NO_ARGUMENTS, dict)
        }

    def action(self, reply: Completion, legal: LegalActions) -> Any:
        *_, accept = self._offered(legal)
        accepts = reply.tool_calls and reply.tool_calls[-1].name == accept
        return None if accepts else super().action(reply, legal)


COACH_STYLES: dict[str, Callable[[ActorSession, ModelSettings], Style]] = {
    "json": _JsonCoach,
    "text": _TextCoach,
    "tools": _ToolCoach,
}
