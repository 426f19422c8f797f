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


class EarlierTurns:
    """The earlier turns that go with a request, by number, and which to leave out of a refused one.

    With `keeps_first`, turn 0 outlasts the others: it has the rules of a text game.
    """

    def __init__(self, length: int, keeps_first: bool) -> None:
        self._length, self._keeps_first = length, keeps_first and length > 0
        self._turns: dict[int, Exchange] = {}
        self._count = 0
        self._is_first_refused = False
        self.suspects: set[int] = set()
        """The turns without which the last request was taken, after it was refused with them."""

    def add(self, exchange: Exchange, was_refused: bool) -> None:
        """A refused turn could spoil later requests, so it is kept only if it has the rules."""
        if self._keeps_first and not self._count:
            self._is_first_refused = was_refused
        elif was_refused:
            return
        self._turns[self._count] = exchange
        self._count += 1
        if len(recent := self._recent()) > self._length:
            del self._turns[recent[0]]

    def amend(self, answer: ChatMessage) -> None:
        """Replace the answer of the latest turn, if that is kept."""
        if latest := self._turns.get(self._count - 1):
            self._turns[self._count - 1] = latest._replace(answer=answer)

    def without(self, numbers: set[int]) -> list[Exchange]:
        return [each for number, each in self._turns.items() if number not in numbers]

    def older_half(self, left_out: set[int]) -> set[int]:
        """What to leave out next of a request that is too long. Empty if nothing can go."""
        left = [each for each in self._recent() if each not in left_out]
        return set(left[: (len(left) + 1) // 2]) or self._refused_first() - left_out

    def possible_causes(self) -> list[set[int]]:
        """What to leave out of a refused request, in the order to try.

        The server has taken all but the latest answer before, so that is the likeliest.
        """
        recent, causes = self._recent(), list[set[int]]()
        suspects, first = self.suspects & self._turns.keys(), self._refused_first()
        for each in (suspects, set(recent[-1:]), set(recent), {*recent, *first}):
            if each and each not in causes:
                causes.append(each)
        return causes

    def note_taken(self, too_old: set[int], suspects: set[int]) -> None:
        """A request was taken without these. A suspect is dropped the second time in a row."""
        self._is_first_refused &= 0 in too_old | suspects
        for number in too_old | (suspects & self.suspects):
            del self._turns[number]
        self.suspects = suspects & self._turns.keys()

    def _recent(self) -> list[int]:
        return [number for number in self._turns if number or not self._keeps_first]

    def _refused_first(self) -> set[int]:
        return {0} & self._turns.keys() if self._is_first_refused else set()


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
