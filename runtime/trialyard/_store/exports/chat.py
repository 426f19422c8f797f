"""Trials as conversations for fine-tuning: one for each actor."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from trialyard._base.figures import counted, finite
from trialyard._core.rewards import COACH_PART
from trialyard._spaces.text_form import message_text, signal_text, to_text, turn_text, view_text
from trialyard._store.exports.chosen_seats import ChosenSeats, Warn
from trialyard._store.exports.coach_answers import coach_answers, unwritten_warning
from trialyard._store.exports.model_turns import Message, ModelTurn, ModelTurns, answers_in
from trialyard._store.exports.trainer_form import MESSAGES, content_parts, for_trainer
from trialyard._store.history import TickRecord
from trialyard._store.model_calls import report_in, settings_in
from trialyard._store.trial_record import TrialRecord

_LATE = "late"

CHAT_COLUMNS = {
    "messages": MESSAGES,
    "chosen_by": ["string"],
    "return": "float64",
    "parts": None,
    "trial": "string",
    "actor": "string",
    "task": "string",
    "sample": "int64",
    "variant": None,
}


def chat_rows(seats: Iterable[ChosenSeats], warn: Warn) -> Iterator[dict[str, Any]]:
    """Yield the conversations, and then warn of those that show what their model was not sent."""
    shortened = retooled = unwritten = 0
    for chosen in seats:
        for conversation in read_conversations(chosen):
            shortened += conversation.saw_less
            retooled += conversation.tools_changed
            unwritten += conversation.unwritten
            if conversation.messages:
                yield _row(chosen, conversation)
    if unwritten:
        warn(unwritten_warning(counted(unwritten, "turn")))
    advice = "`--format calls` has each prompt as it was sent."
    if shortened:
        warn(
            f"In {counted(shortened, 'conversation')} the model saw less history than the row "
            f"shows. {advice}"
        )
    if retooled:
        warn(
            f"In {counted(retooled, 'conversation')} the tools changed between turns, and the row "
            f"has each as it was first offered. {advice}"
        )


def conversations(chosen: ChosenSeats) -> Iterator[dict[str, Any]]:
    """Yield a row for each of these actors that has a turn, over the whole trial."""
    return (
        _row(chosen, each) for each in read_conversations(chosen, is_whole=True) if each.messages
    )


def read_conversations(chosen: ChosenSeats, is_whole: bool = False) -> list["Conversation"]:
    """Unless they are to be whole, that of a fork's model starts with what it was first sent."""
    restarts = chosen.trial.parent is not None and not is_whole
    seats = [Conversation(chosen.trial, actor) for actor in chosen.actors]
    for record in chosen.trial.history():
        for seat in seats:
            if restarts and settings_in(record, seat.actor):
                seat.start_afresh()
            seat.hear(record)
    return seats


def _has_answer(info: dict[str, Any]) -> bool:
    return report_in(info).get("answer") is not None


def _row(chosen: ChosenSeats, conversation: "Conversation") -> dict[str, Any]:
    trial, (total, parts) = chosen.trial, chosen.earned(conversation.actor)
    if conversation.coach_reward is not None:
        parts = parts | {COACH_PART: conversation.coach_reward}
    return {
        **for_trainer(messages=conversation.messages),
        "chosen_by": [
            conversation.chosen_by.get(index, "actor")
            for index, message in enumerate(conversation.messages)
            if message["role"] == "assistant"
        ],
        **({"tools": conversation.tools} if conversation.tools else {}),
        "return": finite(total),
        "parts": {part: finite(amount) for part, amount in parts.items()},
        "trial": trial.id,
        "actor": conversation.actor,
        "task": trial.task,
        "sample": trial.sample,
        "variant": trial.variant,
    }


class Conversation:
    """One actor's messages up to its last answer, built up tick by tick."""

    def __init__(self, trial: TrialRecord, actor: str) -> None:
        self.actor = actor
        self.coach_reward: float | None = None
        self._trial = trial
        self._turns = ModelTurns(actor)
        self._news: list[str] = []
        self._played_for_it: list[str] = []
        """Who chose the latest actions that a coach or a fork's record played for a model.

        `_LATE` stands for an answer that the model takes for played, though it missed its tick.
        """
        self.start_afresh()

    def start_afresh(self) -> None:
        self._turns.start_afresh()
        self.messages: list[Message] = []
        self.tools: list[dict[str, Any]] = []
        self.ticks: dict[int, int] = {}
        """The tick of each answer that was played, by its index in `messages`."""
        self.chosen_by: dict[int, str] = {}
        """Who chose the action of each answer, by the same index."""
        self.proposals: dict[int, Message] = {}
        """What a coach replaced, by the same index, for an actor that is no model."""
        self.unwritten = 0
        """How many of a coach's actions are left out, for want of a way to write them."""
        self.saw_less = self.tools_changed = False
        self._unanswered: list[Message] = []
        self._answers = 0
        self._open_calls: list[str] = []
        """The ids of the tool calls that have no result yet."""

    @cached_property
    def _coach_replies(self) -> dict[int, Message | None]:
        return {call.tick: reply for call, reply, _ in coach_answers(self._trial, self.actor)}

    @cached_property
    def _is_model(self) -> bool:
        return any(self._trial.calls(self.actor))

    def hear(self, record: TickRecord) -> None:
        name, turn = self.actor, self._turns.at(record)
        self._news += [
            signal_text(signal["source"], signal["text"], signal["data"])
            for signal in record.signals
            if name in signal["to"]
        ]
        for each in record.reward_sources:
            if each["part"] == COACH_PART and name in each["to"]:
                self.coach_reward = (self.coach_reward or 0.0) + each["value"] * each["confidence"]
        chosen_by = record.chosen_by.get(name) if record.stepped else None
        if settings_in(record, name):  # a fork's model never saw its parent's late answers
            self._played_for_it = [each for each in self._played_for_it if each != _LATE]
        self._played_for_it += [_LATE] * sum(map(_has_answer, record.unplayed_info.get(name, ())))
        if record.stepped and turn:  # the next question repeats what a fallback left unanswered
            self._add_turn(record, turn)
            self._news.clear()
        # If a coach acts before a model has, the model's next question tells of the missed turn.
        elif chosen_by == "actor" or (chosen_by == "coach" and not self._is_model):
            self._add({"role": "user", "content": self._prompt(record)})
            self._add({"role": "assistant", "content": to_text(record.actions[name])})
            self._note_answer(record)
            if name in record.proposed_actions:
                proposal = to_text(record.proposed_actions[name])
                self.proposals[len(self.messages) - 1] = {"role": "assistant", "content": proposal}
            self._news.clear()
        elif name in record.observations:
            self._news.append(view_text(record.observations[name]))
        if chosen_by and (chosen_by == "coach" or record.tick < (self._trial.parent_tick or 0)):
            self._played_for_it.append(chosen_by)
        # Whether these came before the action depends on the link, so they wait for the next turn.
        self._news += [
            message_text(message["sender"], message["payload"])
            for message in record.messages
            if name in message["to"]
        ]

    def _add_turn(self, record: TickRecord, turn: ModelTurn) -> None:
        if not (call := turn.answered) or not call.reply:
            return
        asked, self._unanswered = [*self._unanswered, *turn.asked], []
        if not (reply := self._coach_replies.get(call.tick) if call.was_replaced else call.reply):
            self._unanswered = asked
            self.unwritten += 1
            return
        self.saw_less |= min(answers_in(each.messages) for each in turn.calls) < self._answers
        offered = call.fields.get("tools") or []
        self.tools_changed |= bool(self.tools) and offered != self.tools
        known = {tool["function"]["name"] for tool in self.tools}
        self.tools += [tool for tool in offered if tool["function"]["name"] not in known]
        # A model that answers in text is shown what was played for it as answers of its own.
        choosers = self._played_for_it[-answers_in(asked) :]
        for message in asked:
            chooser = choosers.pop(0) if message["role"] == "assistant" and choosers else None
            if chooser != _LATE:
                self._add(message)
                if chooser:
                    self.chosen_by[len(self.messages) - 1] = chooser
        if not self.messages or self.messages[-1]["role"] not in ("user", "tool"):
            self._add({"role": "user", "content": self._prompt(record)})
        self._add(reply)
        self._note_answer(record)

    def _note_answer(self, record: TickRecord) -> None:
        index = len(self.messages) - 1
        self.ticks[index], self.chosen_by[index] = record.tick, record.chosen_by[self.actor]

    def _prompt(self, record: TickRecord) -> str:
        observation = record.observations.get(self.actor)
        return turn_text(observation, record.choices.get(self.actor), self._news)

    def _add(self, message: Message) -> None:
        """Keep to chat templates: one system turn, alternating turns, and a result for a call."""
        if self._open_calls:
            self._add_result(message)
            return
        latest = self.messages[-1]["role"] if self.messages else "system"
        allowed = {"system": "system", "user": "assistant", "tool": "assistant"}.get(latest)
        if message["role"] != allowed:
            message = {"role": "user", "content": message["content"]}
        if self.messages and message["role"] == latest:
            content = _joined(self.messages[-1]["content"], message["content"])
            self.messages[-1] = {"role": latest, "content": content}
        else:
            self.messages.append(message)
            self._answers += message["role"] == "assistant"
            self._open_calls = [each["id"] for each in message.get("tool_calls") or ()]

    def _add_result(self, message: Message) -> None:
        """A model with no history got a user's message in place of its last call's result."""
        is_last = len(self._open_calls) == 1
        fits = message["role"] == "tool" or (is_last and isinstance(message["content"], str))
        call, content = self._open_calls.pop(0), message["content"] if fits else ""
        self.messages.append({"role": "tool", "tool_call_id": call, "content": content})
        if not fits:
            self._add(message)


def _joined(one: Any, other: Any) -> Any:
    if isinstance(one, str) and isinstance(other, str):
        return f"{one}\n\n{other}"
    return content_parts(one) + content_parts(other)
