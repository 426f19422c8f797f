"""A language model's conversation with one trial."""

import json
import logging
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from trialyard._base.errors import UsageError
from trialyard._base.faults import Fault, KnownFault
from trialyard._core.ticks import REPORT_KEY
from trialyard._hosted.llm.answers import neutral_action
from trialyard._hosted.llm.call_log import CallLog
from trialyard._hosted.llm.coaching import COACH_STYLES, proposal_text
from trialyard._hosted.llm.completions import (
    Completion,
    Filtered,
    NoCompletion,
    Request,
    TooLong,
    TooSlow,
)
from trialyard._hosted.llm.conversation import (
    ChatMessage,
    EarlierTurns,
    Exchange,
    Question,
    chat_message,
    messages_of,
)
from trialyard._hosted.llm.pictures import picture_url, without_images
from trialyard._hosted.llm.reply_checks import ReplyChecks
from trialyard._hosted.llm.server import ModelServer, RetryState
from trialyard._hosted.llm.settings import ModelSettings, recorded
from trialyard._hosted.llm.styles import STYLES, TextStyle
from trialyard._hosted.llm.texts import is_text_game, way_to_answer
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import RecvEvent, RecvObservation
from trialyard._sessions.internals import (
    action_space_of,
    draft_holder,
    inbox_of,
    init_of,
    own_picture,
    send_info,
)
from trialyard._sessions.seat_driver import SeatDriver
from trialyard._sessions.session import encode_info
from trialyard._sessions.text_seats import legal_actions
from trialyard._spaces.json_actions import BadAction
from trialyard._spaces.legal_actions import LegalActions
from trialyard._spaces.text_form import message_text, signal_text, to_text

log = logging.getLogger("trialyard")

_MOST_NEWS = 200
_MOST_FAILURES_KEPT = 20
_MOST_CALLS = 200
"""For one report, which must keep within the limit on a message."""
_DRAFT_WRAPPING = 64
"""The most bytes that a report gains as a draft."""
_LONGEST_QUOTED_ANSWER = 2_000
_TOO_LATE = "The trial moved on before you had answered that."
_DROPPED_AS_TOO_LONG = (
    "a request was too long, so the model played without its older turns. "
    'Give it a larger context, or a shorter "history".'
)
_DROPPED_AS_REFUSED = (
    "the server filtered or refused a request, so the model played without some earlier turns."
)


@dataclass(slots=True)
class _Attempts:
    """The retries, tokens and errors since the last report."""

    retries: int = 0
    tokens: dict[str, int] = field(default_factory=lambda: {"prompt": 0, "completion": 0})
    error: str | None = None
    failed: list[dict[str, str | None]] = field(default_factory=list)
    blame: str = "model"
    """Whose fault it is that the latest try failed: "model" or "server"."""

    def fail(self, answer: str | None, error: str) -> None:
        self.error, self.blame = error, "server" if answer is None else "model"
        self.failed = [*self.failed, {"answer": answer, "error": error}][-_MOST_FAILURES_KEPT:]

    def quoted_answers(self) -> list[str]:
        """A line for each answer that could not be played."""
        answers = (each["answer"] for each in self.failed if each["answer"] is not None)
        return [
            f"It answered: {json.dumps(each[:_LONGEST_QUOTED_ANSWER], ensure_ascii=False)}"
            + " (cut short here)" * (len(each) > _LONGEST_QUOTED_ANSWER)
            for each in answers
        ]


class _TurnResult(NamedTuple):
    """What came of a turn's tries."""

    action: Any = None
    reply: Completion | None = None
    """None if no answer could be played."""
    was_refused: bool = False
    """Whether the server would not take the question, which must then not be sent again."""


class ModelSeat:
    """One seat that a language model plays: it keeps the conversation, and asks for actions."""

    def __init__(self, session: ActorSession, settings: ModelSettings, server: ModelServer) -> None:
        """Raises `UsageError` if the seat cannot be played with these settings."""
        self._session = session
        self._driver = SeatDriver(session, keep=0)
        self._settings = settings
        self._server = server
        self._retry_state = RetryState(self._note_retry, on_give_way=self._note_error)
        way = way_to_answer(settings, action_space_of(session).model)
        self._coaches = bool(init_of(session).coached)
        self._style = (COACH_STYLES if self._coaches else STYLES)[way](session, settings)
        self._system = [chat_message("system", text)] if (text := self._style.system()) else []
        self._opening: dict[str, Any] = {"settings": recorded(settings) | {"answer": way}}
        """What only the first report has, whether or not it comes with an action."""
        self._history = EarlierTurns(settings.history, is_text_game(action_space_of(session).model))
        self._warnings: set[str] = set()
        self._opening_warnings: Sequence[str] = ()
        self._news: deque[str] = deque(maxlen=_MOST_NEWS)
        self._was_rewarded = self._was_refused = self._has_looked = self._has_acted = False
        self._told: list[str] = []
        """The news that went with the observation that is due."""
        self._answered_tick = -1
        """The tick of the latest turn in the history."""
        self._overruled = inbox_of(session).overruled = deque[tuple[int, bytes]]()
        self._attempts = _Attempts()
        self._checks = ReplyChecks(is_priced=settings.price is not None)
        self._log = CallLog(settings.body)
        self._hold_draft = draft_holder(session)
        self._was_retried = False
        """Whether the server's client has repeated the latest request."""

    async def play(self, warnings: Sequence[str] = ()) -> None:
        """`warnings` go on the trial with the seat's first turn."""
        self._opening_warnings = warnings
        inbox_of(self._session).before_done = self._report_unplayed
        try:
            await self._driver.run_interruptible(self)
        finally:
            inbox_of(self._session).before_done = None
            self._report_unplayed()
            del self._retry_state  # a cycle, which would leave the whole trial to the collector

    def on_missed(self, seen: RecvObservation) -> None:
        self._report_unplayed()
        view = self._view(seen) + f"\n{_TOO_LATE}" * self._style.adds_words
        self._news, self._told = deque([*self._told, view, *self._news], _MOST_NEWS), []

    def on_event(self, event: RecvEvent) -> None:
        if seen := event.observation or event.view:
            while self._overruled and self._overruled[0][0] < seen.tick_id:
                self._note_overruled(*self._overruled.popleft())
        if self._style.adds_words:
            self._news += (signal_text(each.source, each.text, each.data) for each in event.signals)
            self._news += (message_text(each.sender_name, each.payload) for each in event.messages)
            self._was_rewarded |= bool(event.rewards)
        if event.view:
            self._news.append(self._view(event.view))

    def _note_overruled(self, tick: int, payload: bytes) -> None:
        """Keep the conversation true to a tick on which a coach or a fork's record acted."""
        action, style = action_space_of(self._session).decode(payload), self._style
        if not isinstance(style, TextStyle):
            cause = "A coach replaced your answer. " * (tick == self._answered_tick)
            self._news.append(f"{cause}This was played for you: {to_text(action)}")
        elif tick == self._answered_tick:  # no words can be added, so it becomes the model's own
            self._history.amend(style.answer_for(action))
        elif shown := "\n\n".join(text for text, _ in groupby(filter(None, self._news))):
            self._history.add(Exchange(Question(shown), style.answer_for(action)), False)
            self._news.clear()

    async def take_turn(self, seen: RecvObservation) -> None:
        for warning in self._opening_warnings:
            self._warn(warning)
        legal = legal_actions(self._session, seen)
        question = await self._question(seen, legal)
        action, reply, was_refused = await self._ask(seen.tick_id, question, legal)
        if self._driver.is_late:
            return
        if reply is None:
            action = self._fallback_action(legal)
            if self._style.adds_words:
                played = "the proposal" if self._coaches else to_text(action)
                self._news.append(f"You gave no usable answer, so this was played: {played}")
        else:
            self._log.note_played()
        answer = self._style.remembered(reply) if reply else None
        self._history.add(Exchange(question, answer), was_refused)
        self._told, self._was_refused = [], was_refused
        self._answered_tick = -1 if was_refused else seen.tick_id
        self._driver.act(action, {REPORT_KEY: self._report(question, reply)})

    def _report_unplayed(self) -> None:
        """Tell the trial of the tries that no action will report."""
        attempts, self._attempts = self._attempts, _Attempts()
        if (calls := self._log.take()) or any(attempts.tokens.values()):
            self._send_tries(attempts, calls)

    def _send_tries(self, attempts: _Attempts, calls: list[dict[str, Any]]) -> None:
        opening, self._opening = self._opening, {}
        send_info(self._session, self._tries_info(attempts, calls, opening))

    def _send_draft(self) -> None:
        """Leave the turn so far with the trial, which may end without waiting for a report."""
        draft = partial(self._tries_info, self._attempts, self._log.calls, self._opening)
        if self._hold_draft:  # hardly any draft is ever read, so it is encoded only then
            self._hold_draft(draft)
        else:
            send_info(self._session, self._info({"draft": draft()}))

    def _tries_info(
        self, attempts: _Attempts, calls: list[dict[str, Any]], opening: dict[str, Any]
    ) -> bytes:
        """If the calls cannot be sent, their tokens still count."""
        spending = self._spending(attempts)
        with suppress(UsageError):
            info = self._info({**spending, "calls": calls, **opening})
            if len(info) + _DRAFT_WRAPPING <= init_of(self._session).limits.message_bytes.value:
                return info
        return self._info(spending | {"error": None})

    def _info(self, report: dict[str, Any]) -> bytes:
        return encode_info({REPORT_KEY: report}, init_of(self._session).limits)

    def _spending(self, attempts: _Attempts) -> dict[str, Any]:
        return {
            "model": self._settings.model,
            "retries": attempts.retries,
            "tokens": attempts.tokens,
            "cost": price.of(attempts.tokens) if (price := self._settings.price) else None,
            "error": attempts.error,
        }

    def _report(self, question: Question, reply: Completion | None) -> dict[str, Any]:
        attempts, self._attempts = self._attempts, _Attempts()
        opening, self._opening = self._opening, {}
        system, self._has_acted = () if self._has_acted else self._system, True
        return {
            **self._spending(attempts),
            "fallback": reply is None,
            "blame": attempts.blame if reply is None else None,
            "messages": [*system, chat_message("user", question.text)],
            "answer": reply and _answer_text(reply),
            "failed": attempts.failed,
            "calls": self._log.take(),
            **opening,
        }

    def _view(self, seen: RecvObservation) -> str:
        shown = seen.observation
        return self._style.view(
            without_images(shown, []) if self._settings.pictures else shown, seen.info
        )

    async def _question(self, seen: RecvObservation, legal: LegalActions) -> Question:
        shown, pictures = (
            await self._look(seen) if self._settings.pictures else (seen.observation, [])
        )
        if self._was_rewarded:
            self._news.append(f"Reward since your last action: {self._session.reward:g}")
        if len(self._news) == _MOST_NEWS and self._style.adds_words:
            self._news[0] = "(Earlier news is left out.)"
        self._told, self._was_rewarded = list(self._news), False
        self._driver.clear()
        self._news.clear()
        text = self._style.turn(shown, seen.info, legal, self._told, bool(pictures))
        if self._coaches:
            text = f"{text}\n\n{proposal_text(self._session)}".lstrip()
        return Question(text, pictures)

    async def _look(self, seen: RecvObservation) -> tuple[Any, list[str]]:
        """Return the observation without its images, and those with the seat's picture."""
        pictures, fetch = list[str](), own_picture(self._session)
        shown = without_images(seen.observation, pictures)
        if fetch and (picture := await fetch()) and (url := picture_url(picture)) not in pictures:
            pictures.append(url)
        if not (pictures or self._has_looked):
            if not fetch:
                raise UsageError(
                    '"pictures" is on, but the observation has no image, and a seat\'s picture '
                    "does not reach a service. Play the model in the orchestrator's process."
                )
            log.warning('"%s" has "pictures" on, but no picture to see.', self._session.name)
        self._has_looked = True
        return shown, pictures

    async def _ask(self, tick: int, question: Question, legal: LegalActions) -> _TurnResult:
        attempts, mistakes, was_refused = self._attempts, list[Exchange](), False
        for attempt in range(self._settings.retries + 1):
            attempts.retries += attempt > 0
            try:
                reply = await self._reply(tick, mistakes, question, legal)
            except TooSlow as error:
                attempts.fail(None, str(error))
                continue
            except NoCompletion as error:
                attempts.fail(None, str(error))
                if isinstance(error, TooLong) and mistakes:  # it fitted until the bad answers
                    attempts.blame = "model"
                return _TurnResult(was_refused=not mistakes and self._was_rejected(error))
            if not (mistake := reply.flaw):
                try:
                    return _TurnResult(self._style.action(reply, legal), reply)
                except BadAction as error:
                    mistake = str(error)
            attempts.fail(_answer_text(reply), mistake)
            self._note_error(mistake)
            was_refused = reply.finish_reason == "content_filter"
            if self._style.adds_words:
                mistakes.append(Exchange(question, self._style.remembered(reply)))
                question = Question(f"That cannot be played. {mistake} {self._style.advice}")
        return _TurnResult(was_refused=was_refused)

    async def _reply(
        self, tick: int, mistakes: list[Exchange], question: Question, legal: LegalActions
    ) -> Completion:
        """Ask, with less history if need be. Nothing is dropped unless dropping it helped."""
        history, too_old, suspects = self._history, set[int](), set[int]()
        causes: list[set[int]] | None = None
        while True:
            earlier = [*history.without(too_old | suspects), *mistakes]
            messages = [*self._system, *messages_of(earlier, question)]
            try:
                reply = await self._call(tick, messages, legal)
                break
            except TooLong:
                if not (older := history.older_half(too_old | suspects)):
                    raise
                too_old |= older
            except NoCompletion as error:
                causes = history.possible_causes() if causes is None else causes
                is_repeated = (self._was_refused or history.suspects) and self._was_rejected(error)
                if not (causes and (isinstance(error, Filtered) or is_repeated)):
                    raise
                suspects = causes.pop(0)
        history.note_taken(too_old, suspects)
        if too_old:
            self._warn(_DROPPED_AS_TOO_LONG)
        if suspects:
            self._warn(_DROPPED_AS_REFUSED)
        return reply

    def _warn(self, warning: str) -> None:
        """Put a warning on the trial, once."""
        if warning not in self._warnings:
            self._warnings.add(warning)
            send_info(self._session, self._info({"warning": warning}))

    async def _call(
        self, tick: int, messages: list[ChatMessage], legal: LegalActions
    ) -> Completion:
        settings = self._settings
        request = Request(
            messages=messages,
            schema=self._style.schema(legal),
            tools=self._style.tools(legal),
            body=settings.body,
            token_ids=settings.token_ids,
            timeout=settings.timeout,
            structured=settings.structured,
        )

        def note_sent(sent: Mapping[str, Any]) -> None:
            if len(self._log.calls) == _MOST_CALLS:
                self._send_tries(_Attempts(), self._log.take())
            self._log.add(tick, messages, sent)
            self._send_draft()

        self._retry_state.on_send, self._was_retried = note_sent, False
        try:
            reply = await self._server.ask(self._retry_state, request)
        except NoCompletion as error:
            self._note_error(str(error))
            raise
        except KnownFault as error:
            self._log.note_error(error.fault.message)
            raise
        self._log.note_reply(reply, self._style.split(reply)[0])
        for warning in self._checks.warnings(request, reply):
            self._warn(warning)
        for kind, count in reply.tokens.items():
            self._attempts.tokens[kind] += count
        return reply

    def _was_rejected(self, error: NoCompletion) -> bool:
        """Whether the server objected to the request itself, and was not slow, busy or down."""
        if isinstance(error, TooLong | Filtered):
            return True
        # The client retries only a server that is busy or down.
        return not (isinstance(error, TooSlow) or self._was_retried)

    def _fallback_action(self, legal: LegalActions) -> Any:
        session, attempts = self._session, self._attempts
        if self._settings.on_failure == "fail":
            text = (
                f"llm:{self._settings.model} gave no answer that could be played. {attempts.error}"
            )
            text = "\n".join([text, *attempts.quoted_answers()])
            raise KnownFault(Fault("code" if attempts.blame == "model" else "connection", text))
        if self._coaches:
            return None
        default = init_of(session).default_action
        if default is None:
            return neutral_action(legal, session.rng)
        return action_space_of(session).decode(default)

    def _note_retry(self, problem: str) -> None:
        self._attempts.retries += 1
        self._attempts.fail(None, problem)
        self._was_retried = True
        self._note_error(problem)

    def _note_error(self, problem: str) -> None:
        """Say why the latest call gave no action."""
        self._log.note_error(problem)
        self._send_draft()


def _answer_text(reply: Completion) -> str:
    if not reply.tool_calls:
        return reply.text
    return f"{reply.tool_calls[-1].name}({reply.tool_calls[-1].arguments})"
