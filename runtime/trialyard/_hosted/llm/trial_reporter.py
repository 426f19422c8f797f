"""What a model's seat tells its trial outside its actions: warnings, and tokens left over."""

from collections import Counter

from trialyard._hosted.llm.completions import Completion, Request
from trialyard._hosted.llm.reply_checks import ReplyChecks
from trialyard._hosted.llm.settings import ModelSettings
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.internals import inbox_of, send_info


class TrialReporter:
    """One seat's calls, so that the trial hears of those that no action reports."""

    def __init__(self, session: ActorSession, settings: ModelSettings) -> None:
        self._session, self._settings = session, settings
        self._checks = ReplyChecks(is_priced=settings.price is not None)
        self._unreported = Counter[str]()
        inbox_of(session).before_done = self.close

    def note(self, request: Request, reply: Completion) -> None:
        self._unreported.update(reply.tokens)
        for warning in self._checks.warnings(request, reply):
            send_info(self._session, {"llm": {"warning": warning}})

    def note_action(self) -> None:
        """An action has reported the tokens so far."""
        self._unreported.clear()

    def close(self) -> None:
        """Report the tokens of a turn that will have no action."""
        inbox_of(self._session).before_done = None
        tokens, price = dict(self._unreported), self._settings.price
        self._unreported.clear()
        if any(tokens.values()):
            cost = price.of(tokens) if price else None
            report = {"model": self._settings.model, "tokens": tokens, "cost": cost}
            send_info(self._session, {"llm": report})
