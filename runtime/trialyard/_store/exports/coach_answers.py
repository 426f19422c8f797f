"""A coach's actions on a model's seat, written as the answers that the model should have given.

Even a coach that is a model is not quoted: it was asked another question, and its reasoning is
about the proposal.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from trialyard._base.limits import Limits
from trialyard._hosted.llm.answers import HOSTED_TOOLS, without_thoughts
from trialyard._hosted.llm.call_log import tool_call
from trialyard._hosted.llm.texts import action_field
from trialyard._spaces.json_form import to_json
from trialyard._spaces.legal_actions import LegalActions
from trialyard._spaces.space import Space
from trialyard._spaces.text_form import to_text
from trialyard._spaces.tools import ACT, flat_tools
from trialyard._store.exports.model_turns import Message, ModelTurns
from trialyard._store.exports.trainer_form import text_of
from trialyard._store.model_calls import ModelCall, settings_in
from trialyard._store.trial_record import TrialRecord, setup_of


class CoachAnswer(NamedTuple):
    """A turn on which a model was asked, and its coach chose the action."""

    call: ModelCall
    """The try that was replaced or, if none gave an action, the first."""
    reply: Message | None
    """None if the model's way of answering cannot express the action."""
    differs: bool
    """Whether the model gave an action, and it was another."""


def may_be_coached(trial: TrialRecord, actor: str) -> bool:
    """A fork may replay the corrections of a coach that it does not have."""
    coaches = setup_of(trial)[0].coaches
    return trial.parent is not None or any(each.seat == actor for each in coaches)


def coach_answers(trial: TrialRecord, actor: str) -> Iterator[CoachAnswer]:
    if not may_be_coached(trial, actor):
        return
    turns, way = ModelTurns(actor), None
    for record in trial.history():
        if settings := settings_in(record, actor):
            way = settings.get("answer")
        if not (turn := turns.at(record)):
            continue
        if not (record.stepped and record.chosen_by.get(actor) == "coach" and turn.calls):
            continue
        call, action = turn.answered or turn.calls[0], to_json(record.actions[actor])
        proposal = to_json(record.proposed_actions.get(actor))
        if way in ("json", "text", "tools"):
            reply = _reply(_action_space(trial, actor), way, call, action)
        else:  # a user's own actor, whose form is known only if its answer is the bare action
            is_bare = without_thoughts(text_of(call.reply or {})) == to_text(proposal)
            reply = _said(to_text(action)) if is_bare else None
        yield CoachAnswer(call, reply, call.was_replaced and proposal != action)


def _action_space(trial: TrialRecord, actor: str) -> Space:
    spec, types = setup_of(trial)
    seat = next(each for each in spec.actors if each.name == actor)
    return types.space(seat.action_type).with_shape(seat.action_shape)


def _reply(space: Space, way: str, call: ModelCall, action: Any) -> Message | None:
    if way == "text":
        field = action_field(space.model)
        text = action.get(field) if field and isinstance(action, dict) else action
        return _said(text) if isinstance(text, str) and text.strip() else None
    is_object = LegalActions(space, {}, Limits()).schema.get("type") == "object"
    answer = action if is_object else {"action": action}
    if way == "json":
        return _said(to_text(answer))
    offered = [each["function"]["name"] for each in call.fields.get("tools") or ()]
    for name, arguments in _tool_calls(space, action, answer):
        if name in offered:
            made = tool_call(f"coach{call.tick:04}", name, to_text(arguments))
            return _said("") | {"tool_calls": [made]}
    return None


def _tool_calls(space: Space, action: Any, answer: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the name and arguments of each call that would play the action."""
    fields = action if isinstance(action, dict) else {}
    if (space.model.document or {}).get(HOSTED_TOOLS):
        yield fields.get("tool_name"), fields.get("arguments") or {}
        return
    for tool in flat_tools(space.model):
        if tool.name in fields and tool.name in space.model.in_json.fields:
            own, others = fields[tool.name], {k: v for k, v in fields.items() if k != tool.name}
            forms = [own | others, fields] if isinstance(own, dict) else [fields]
            yield from ((tool.name, each) for each in forms if tool.action(each) == action)
    yield ACT, answer


def _said(text: str) -> Message:
    return {"role": "assistant", "content": text}


def unwritten_warning(turns: str) -> str:
    return (
        f"Left out {turns} on which a coach's action cannot be written in the way that the model "
        "answers. An export with a row for each action has them."
    )
