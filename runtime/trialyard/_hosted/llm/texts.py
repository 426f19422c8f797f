"""The text of an observation and the action of a text, for a seat that has `answer: text`."""

from typing import Any

from trialyard._base.errors import UsageError
from trialyard._hosted.llm.answers import DEFAULT_ANSWER
from trialyard._hosted.llm.pictures import SHOWN
from trialyard._hosted.llm.settings import ANSWERS, ModelSettings
from trialyard._spaces.model import ValueType

_ADVICE = 'Use "answer: json" or "answer: tools".'


def way_to_answer(settings: ModelSettings, action: ValueType) -> str:
    """The settings' `answer`, or else the environment's."""
    default = (action.document or {}).get(DEFAULT_ANSWER)
    return settings.answer or (str(default) if default in ANSWERS else "json")


def is_text_game(action: ValueType) -> bool:
    """Whether the environment itself asks for answers in text, as TextArena's games do."""
    return (action.document or {}).get(DEFAULT_ANSWER) == "text"


def check_text_seat(observation: ValueType, action: ValueType, pictures: bool) -> None:
    """Raise `UsageError` if these types rule text out. An image is told only by its value."""
    action_field(action)
    model = observation.in_json
    if pictures or _may_be_text(model) or (model.kind == "object" and not model.fields):
        return
    if len(names := _text_fields(model)) != 1:
        raise _no_text("observation", names)


def action_field(action: ValueType) -> str | None:
    """The field that takes a reply, or None for the whole action. Raises `UsageError`."""
    model = action.in_json
    if _may_be_text(model):
        return None
    if len(names := _text_fields(model)) != 1:
        raise _no_text("action", names)
    if others := [name for name in model.required if name not in names]:
        raise UsageError(f'"answer: text" cannot fill in the action\'s "{others[0]}". {_ADVICE}')
    return names[0]


def text_of(seen: Any, observation: ValueType, has_pictures: bool = False) -> str:
    """The text in an observation's JSON. Raises `UsageError` if there is none, or several."""
    if isinstance(seen, str):
        return "" if has_pictures and seen == SHOWN else seen
    fields = seen if isinstance(seen, dict) else {}
    names = _text_fields(observation.in_json) or [
        key for key, value in fields.items() if isinstance(value, str) and not observation.name
    ]
    names = [name for name in names if not (has_pictures and fields.get(name) == SHOWN)]
    if len(names) == 1:
        return str(fields.get(names[0]) or "")
    if has_pictures and not names:
        return ""
    raise _no_text("observation", names)


def _text_fields(model: ValueType) -> list[str]:
    return [name for name, field in model.fields.items() if _is_free_text(field.type.in_json)]


def _is_free_text(model: ValueType) -> bool:
    is_text = model.kind == "string" and not model.values
    return is_text or any(map(_is_free_text, model.alternatives))


def _may_be_text(model: ValueType) -> bool:
    if model.alternatives:
        return any(map(_may_be_text, model.alternatives))
    listed = [each.value for each in model.values]
    is_unknown = model.kind == "any" and not (model.fields or model.gym)
    return model.kind == "string" or (is_unknown and all(isinstance(e, str) for e in listed))


def _no_text(what: str, names: list[str]) -> UsageError:
    has = f"has the text fields {', '.join(names)}" if names else "has no text"
    return UsageError(
        f'"answer: text" needs an {what} that is text, or has just one text field. '
        f"This one {has}. {_ADVICE}"
    )
