"""A seat's turns as chat messages, which stay well-formed whichever turns are left out."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

ChatMessage = dict[str, Any]

_PASSED_OVER = "This was not played: only the last call of a reply counts."


class Question(NamedTuple):
    """What a model is shown on one turn."""

    text: str
    pictures: Sequence[str] = ()
    """As data URLs."""


class Exchange(NamedTuple):
    """A question, and the answer that was played, if there was one."""

    question: Question
    answer: ChatMessage | None


def chat_message(role: str, content: Any) -> ChatMessage:
    return {"role": role, "content": content}


def messages_of(exchanges: Iterable[Exchange], question: Question) -> list[ChatMessage]:
    """Roles must alternate, so a question with no answer is joined to the next."""
    messages: list[ChatMessage] = []
    waiting: list[Question] = []
    for asked, answer in exchanges:
        waiting.append(asked)
        if answer is not None:
            messages += [*_put_to(messages[-1] if messages else {}, waiting), answer]
            waiting = []
    return messages + _put_to(messages[-1] if messages else {}, [*waiting, question])


def _put_to(answer: ChatMessage, questions: Sequence[Question]) -> list[ChatMessage]:
    """The messages that follow an answer. A tool's result cannot hold a picture."""
    text = "\n\n".join(each.text for each in questions if each.text)
    pictures = [
        {"type": "image_url", "image_url": {"url": url}}
        for each in questions
        for url in each.pictures
    ]
    if calls := answer.get("tool_calls"):
        results = [
            {
                "role": "tool",
                "tool_call_id": call["id"],
                "content": text if call is calls[-1] else _PASSED_OVER,
            }
            for call in calls
        ]
        return [*results, chat_message("user", pictures)] if pictures else results
    words = [{"type": "text", "text": text}] if text else []
    return [chat_message("user", [*words, *pictures] if pictures else text)]
