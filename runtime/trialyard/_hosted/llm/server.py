"""Requests to an OpenAI-compatible server, within limits that all trials share."""

import asyncio
import json
import logging
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import openai

from trialyard._base.faults import Fault, KnownFault
from trialyard._base.logs import ONCE
from trialyard._base.rates import retry_after
from trialyard._base.secrets.values import SHORTEST_REAL_SECRET, without_secrets
from trialyard._core.frozen_texts import balance_spent, key_refused
from trialyard._hosted.llm.bodies import RequestBody, Support
from trialyard._hosted.llm.completions import (
    MALFORMED,
    Completion,
    Filtered,
    NoCompletion,
    Request,
    TooLong,
    TooSlow,
    read_completion,
)
from trialyard._hosted.llm.credentials import Credentials, secrets_in
from trialyard._hosted.llm.refusals import Cause, ErrorReply, read_refusal, refusal_in
from trialyard._hosted.llm.settings import ModelSettings

log = logging.getLogger("trialyard")

_MOST_TRIES = 6
_TRIES_IF_NEVER_REACHED = 3
_MISSES_IN_AN_OUTAGE = 2  # one alone may be an idle connection that the server closed
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 60.0
_SECONDS_TO_CONNECT = 10.0
_LONGEST_PROBLEM = 400
_HTTP_LOGS = [logging.getLogger(name) for name in ("httpx", "httpx2", "openai._base_client")]
_ADDRESS_ADVICE = 'Check the model\'s name, and "base_url", which usually ends in /v1.'
_CONNECTION_FAULT = partial(Fault, "connection")
_jitter = random.Random()  # drawing from the global one would upset code that has seeded it


class _MalformedResponse(Exception):
    """The server's response was not a chat completion."""


class _ErrorResponse(Exception):
    """The server's response was an error, whatever its status."""

    def __init__(self, refusal: ErrorReply, headers: Mapping[str, str]) -> None:
        self.refusal, self.headers = refusal, headers


@dataclass(slots=True)
class RetryState:
    """One seat's retry state. It outlasts a request that is cancelled when its tick closes."""

    on_retry: Callable[[str], None]
    answered: bool = False
    failures: int = 0
    """The number of failures in a row."""
    on_send: Callable[[Mapping[str, Any]], None] = lambda _: None
    """Called as each request goes out, with its body apart from the messages."""
    on_give_way: Callable[[str], None] = lambda _: None
    """Called when a request is refused, and will be sent again without one of our additions."""


class ModelServer:
    """A client of one model's server, with retries and backoff. It belongs to one event loop.

    An error that a retry cannot fix raises `KnownFault`.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._credentials = credentials = Credentials(settings)
        self._client = openai.AsyncOpenAI(
            base_url=credentials.url,
            api_key="unused",  # the client insists on one, and each request overrides it
            default_query=credentials.query,
            max_retries=0,
            timeout=openai.Timeout(None, connect=_SECONDS_TO_CONNECT),
        )
        # Given only a path, the client would build and parse this again for every request.
        self._url = str(self._client.base_url.join("chat/completions"))
        self._concurrency = asyncio.Semaphore(settings.concurrency)
        self._resume_at = 0.0
        self._misses = _MISSES_IN_AN_OUTAGE - 1  # before any answer, the first is enough
        """The failed connections of all seats since the latest answer."""
        self._support = Support()
        for http_log in _HTTP_LOGS:
            http_log.addFilter(credentials)

    async def close(self) -> None:
        await self._client.close()
        for http_log in _HTTP_LOGS:
            http_log.removeFilter(self._credentials)

    async def ask(self, state: RetryState, request: Request) -> Completion:
        """Return the model's reply, which may have a flaw. Raises `NoCompletion`."""
        body = RequestBody(request, self._settings.model, self._support)
        tries = _MOST_TRIES if state.answered else _TRIES_IF_NEVER_REACHED
        while True:
            sent = body.fields()
            try:
                reply = await self._send(state, request, sent)
            except _ErrorResponse as error:
                if body.give_way(error.refusal):
                    state.on_give_way(self._problem(error.refusal, sent))
                else:
                    self._wait_or_raise(state, error, sent)
            except openai.APIConnectionError as error:
                cause = self._quoted(str(error.__cause__ or "") or error.message)
                problem = f"The server cannot be reached: {cause}"
                fault = self._fault(f'{problem} Start it, or correct "base_url".')
                self._misses += 1
                if self._misses == _MISSES_IN_AN_OUTAGE:  # a run reports failures only as it ends
                    log.warning("%s", fault.fault.message, extra={ONCE: True})
                if not self._back_off(state, problem, tries, {}):
                    raise fault from None
            except _MalformedResponse as error:
                if not self._back_off(state, str(error), tries, {}):
                    raise self._fault(f"{error} {_ADDRESS_ADVICE}") from None
            else:
                state.answered, state.failures, self._misses = True, 0, 0
                body.note_taken()
                return reply

    def _wait_or_raise(
        self, state: RetryState, error: _ErrorResponse, sent: Mapping[str, Any]
    ) -> None:
        refusal = error.refusal
        problem = self._problem(refusal, sent)
        match refusal.cause:
            case Cause.BUSY:
                if not self._back_off(state, problem, _MOST_TRIES, error.headers):
                    raise NoCompletion(problem) from None
            case Cause.TOO_LONG:
                if advice := _no_room_for_prompt(sent, refusal.most_tokens):
                    raise self._fault(f"{problem} {advice}") from None
                raise TooLong(problem) from None
            case Cause.FILTERED:
                raise Filtered(problem) from None
            case Cause.BAD_REQUEST if state.answered:  # so only this conversation is at fault
                raise NoCompletion(problem) from None
            case Cause.BALANCE:
                advice = "Add credit to the account, or raise its limit."
                raise self._fault(f"{problem} {advice}", balance_spent) from None
            case Cause.KEY:
                raise self._fault(f"{problem} {self._credentials.advice}", key_refused) from None
            case Cause.ADDRESS:
                raise self._fault(f"{problem} {_ADDRESS_ADVICE}") from None
            case Cause.NO_TOOLS:
                advice = 'Serve the model with tool calls on, or set "answer" to json or text.'
                raise self._fault(f"{problem} {advice}") from None
            case _:
                advice = "Check this implementation's settings."
                raise self._fault(f"{problem} {advice}") from None

    def _problem(self, refusal: ErrorReply, sent: Mapping[str, Any]) -> str:
        # A seat's config may have added secrets that the implementation's settings lack.
        words = self._quoted(without_secrets(refusal.message, *secrets_in(sent)) or "no reason")
        return f"The server answered {refusal.status}: {words}"

    async def _send(
        self, state: RetryState, request: Request, sent: Mapping[str, Any]
    ) -> Completion:
        seconds, body = request.timeout, {**sent, "messages": request.messages}
        headers: Any = {"Authorization": self._credentials.authorization or openai.Omit()}
        async with self._concurrency:
            while (pause := self._resume_at - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            state.on_send(sent)
            try:
                async with asyncio.timeout(seconds or None):
                    response = await self._client.post(
                        self._url,
                        cast_to=openai.AsyncAPIResponse[str],
                        body=body,
                        options={"headers": headers},
                    )
                    text = await response.text()
            except TimeoutError:
                problem = f'No answer came within the "timeout" of {seconds:g} s.'
                raise TooSlow(problem) from None
            except openai.APIStatusError as error:
                refusal = read_refusal(error.status_code, error.response.text)
                return _unless_refused(refusal, error.response.headers, sent)
        return self._reply(text, response.headers, sent)

    def _reply(self, text: str, headers: Mapping[str, str], sent: Mapping[str, Any]) -> Completion:
        redact = partial(self._credentials.redact, shortest=SHORTEST_REAL_SECRET)
        try:
            reply = json.loads(text)
            if (refusal := refusal_in(reply)) and refusal.cause is not Cause.UNKNOWN:
                return _unless_refused(refusal, headers, sent)
            return read_completion(reply, sent, redact)
        except MALFORMED:
            raise _MalformedResponse(
                f"The server sent no chat completion, but: {self._quoted(text)}"
            ) from None

    def _back_off(
        self, state: RetryState, problem: str, most: int, headers: Mapping[str, str]
    ) -> bool:
        """Pause every trial's requests. Return False if this seat is out of retries."""
        pause = retry_after(headers)
        state.failures += 1
        again = state.failures < most
        if pause is None:
            pause = _FIRST_PAUSE * 2 ** (state.failures - 1) * _jitter.uniform(1, 1.2) * again
        self._resume_at = max(self._resume_at, time.monotonic() + min(pause, _LONGEST_PAUSE))
        if again:
            state.on_retry(problem)
        else:
            state.failures = 0
        return again

    def _quoted(self, text: str) -> str:
        return " ".join(self._credentials.redact(text).split())[:_LONGEST_PROBLEM].rstrip(".") + "."

    def _fault(self, text: str, make: Callable[[str], Fault] = _CONNECTION_FAULT) -> KnownFault:
        return KnownFault(make(f"llm:{self._settings.model} at {self._credentials.url}: {text}"))


def _no_room_for_prompt(sent: Mapping[str, Any], most_tokens: int | None) -> str:
    """Advice, if the room asked for the answer is so large that no prompt would fit."""
    for name in ("max_completion_tokens", "max_tokens"):
        if most_tokens and isinstance(asked := sent.get(name), int) and asked >= most_tokens:
            return f'"{name}" leaves no room for a prompt. Set it well below {most_tokens}.'
    return ""


def _unless_refused(
    refusal: ErrorReply, headers: Mapping[str, str], sent: Mapping[str, Any]
) -> Completion:
    """Raise `_ErrorResponse`, unless the error is the model's own."""
    if refusal.cause is not Cause.BAD_ANSWER:
        raise _ErrorResponse(refusal, headers)
    flaw = "The server could not parse it."
    return Completion(text="", flaw=flaw, tokens={"prompt": 0, "completion": 0}, sent=sent)
