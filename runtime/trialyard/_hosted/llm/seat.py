"""A language model's conversation with one trial."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from trialyard._hosted.llm.answers import action_in, answer_schema, without_thoughts
from trialyard._hosted.llm.completions import Completion, Request
from trialyard._hosted.llm.errors import NoCompletion, TooLong, TooSlow
from trialyard._hosted.llm.server import ModelServer, RetryState
from trialyard._hosted.llm.settings import ModelSettings
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import RecvEvent, RecvObservation
from trialyard._sessions.internals import action_space_of, init_of
from trialyard._sessions.seat_driver import SeatDriver
from trialyard._sessions.text_seats import legal_actions, news_in, observation_legend
from trialyard._spaces.json_actions import BadAction
from trialyard._spaces.legal_actions import LegalActions
from trialyard._spaces.text_form import to_text, turn_text, view_text

_MOST_NEWS = 200
_MOST_FAILURES_KEPT = 20
_TOO_LATE = "The trial moved on before you had answered that."


@dataclass(slots=True)
class _Attempts:
    """The retries, tokens and errors since the last action, those of missed turns included."""

    retries: int = 0
    tokens: dict[str, int] = field(default_factory=lambda: {"prompt": 0, "completion": 0})
    error: str | None = None
    failed: list[dict[str, str | None]] = field(default_factory=list)
    blame: str = "model"
    """Whose fault it is that the latest try failed: "model" or "server"."""

    def fail(self, answer: str | None, error: str) -> None:
        self.error, self.blame = error, "server" if answer is None else "model"
        self.failed = [*self.failed, {"answer": answer, "error": error}][-_MOST_FAILURES_KEPT:]


class ModelSeat:
    """One seat that a language model plays: it keeps the conversation, and asks for actions."""

    def __init__(self, session: ActorSession, settings: ModelSettings, server: ModelServer) -> None:
        self._session = session
        self._driver = SeatDriver(session, keep=0)
        self._settings = settings
        self._server = server
        self._retry_state = RetryState(self._note_retry)
        self._system = _message("system", _instructions(session, settings.prompt))
        self._unrecorded = [self._system]
        self._history: deque[tuple[str, str | None]] = deque(maxlen=settings.history)
        self._news: deque[str] = deque(maxlen=_MOST_NEWS)
        self._was_rewarded = False
        self._told: list[str] = []
        """The news that went with the observation that is due."""
        self._attempts = _Attempts()

    async def play(self) -> None:
        await self._driver.run_interruptible(self)

    def on_missed(self, seen: RecvObservation) -> None:
        view = f"{view_text(seen.observation, seen.info)}\n{_TOO_LATE}"
        self._news, self._told = deque([*self._told, view, *self._news], _MOST_NEWS), []

    def on_event(self, event: RecvEvent) -> None:
        self._news += news_in(event)
        self._was_rewarded |= bool(event.rewards)

    async def take_turn(self, seen: RecvObservation) -> None:
        legal = legal_actions(self._session, seen)
        question = self._question(seen, legal)
        action, answer = await self._ask(question, legal)
        if self._driver.is_late:
            return
        if answer is None:
            action = self._fallback_action(legal)
            self._news.append(f"You gave no usable answer, so this was played: {to_text(action)}")
        attempts, self._attempts = self._attempts, _Attempts()
        report = {
            "model": self._settings.model,
            "retries": attempts.retries,
            "tokens": attempts.tokens,
            "fallback": answer is None,
            "blame": attempts.blame if answer is None else None,
            "cost": price.of(attempts.tokens) if (price := self._settings.price) else None,
            "error": attempts.error,
            "messages": [*self._unrecorded, _message("user", question)],
            "answer": answer,
            "failed": attempts.failed,
        }
        self._history.append((question, answer and without_thoughts(answer)))
        self._told, self._unrecorded = [], []
        self._driver.act(action, {"llm": report})

    def _question(self, seen: RecvObservation, legal: LegalActions) -> str:
        if self._was_rewarded:
            self._news.append(f"Reward since your last action: {self._session.reward:g}")
        if len(self._news) == _MOST_NEWS:
            self._news[0] = "(Earlier news is left out.)"
        self._told, self._was_rewarded = list(self._news), False
        self._driver.clear()
        self._news.clear()
        return turn_text(seen.observation, legal.choices, self._told, seen.info)

    async def _ask(self, question: str, legal: LegalActions) -> tuple[Any, str | None]:
        """Return the action and the answer that held it, or `(None, None)` if none was usable."""
        attempts, corrections = self._attempts, list[dict[str, str]]()
        for attempt in range(self._settings.retries + 1):
            attempts.retries += attempt > 0
            try:
                reply = await self._reply(question, corrections, legal)
            except NoCompletion as error:
                attempts.fail(None, str(error))
                if isinstance(error, TooLong) and corrections:  # it fitted until the bad answers
                    attempts.blame = "model"
                if isinstance(error, TooSlow):
                    continue
                break
            for kind, count in reply.tokens.items():
                attempts.tokens[kind] += count
            if not (mistake := reply.flaw):
                try:
                    return action_in(reply.text, legal), reply.text
                except BadAction as error:
                    mistake = str(error)
            attempts.fail(reply.text, mistake)
            corrections += [
                _message("assistant", without_thoughts(reply.text) or "(nothing)"),
                _message("user", f"That cannot be played. {mistake} Answer again, in JSON only."),
            ]
        return None, None

    async def _reply(
        self, question: str, corrections: list[dict[str, str]], legal: LegalActions
    ) -> Completion:
        while True:
            messages = [self._system, *self._conversation(question), *corrections]
            request = Request(
                messages=messages,
                schema=answer_schema(legal),
                body=self._settings.body,
                timeout=self._settings.timeout,
                structured=self._settings.structured,
            )
            try:
                return await self._server.ask(self._retry_state, request)
            except TooLong:
                if not self._history:
                    raise
                for _ in range((len(self._history) + 1) // 2):
                    self._history.popleft()

    def _conversation(self, question: str) -> list[dict[str, str]]:
        """Return the history as messages. Roles must alternate, so unanswered questions merge."""
        messages, waiting = [], []
        for asked, answer in self._history:
            waiting.append(asked)
            if answer is not None:
                messages += [_message("user", "\n\n".join(waiting)), _message("assistant", answer)]
                waiting = []
        return [*messages, _message("user", "\n\n".join([*waiting, question]))]

    def _fallback_action(self, legal: LegalActions) -> Any:
        session = self._session
        default = init_of(session).default_action
        if default is None:
            return legal.neutral(session.rng)
        return action_space_of(session).decode(default)

    def _note_retry(self, problem: str) -> None:
        self._attempts.retries += 1
        self._attempts.fail(None, problem)


def _instructions(session: ActorSession, prompt: str) -> str:
    schema = to_text(answer_schema(legal_actions(session)))
    form = (
        f'You play as "{session.name}". Each message shows what you have seen since your last '
        "action. Answer with your next action alone: one JSON object that keeps to any allowed "
        f"values and fits this JSON Schema.\n{schema}"
    )
    legend = observation_legend(session)
    meanings = legend and f"What the parts of an observation mean:\n{legend}"
    return "\n\n".join(filter(None, [prompt.strip(), meanings, form]))


def _message(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}
