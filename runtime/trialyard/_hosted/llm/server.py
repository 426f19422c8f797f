"""Requests to an OpenAI-compatible server, within limits that all trials share."""

import asyncio
import json
import logging
import random
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import openai

from trialyard._base.faults import Fault, KnownFault
from trialyard._base.rates import retry_after
from trialyard._base.secret_values import SHORTEST_REAL_SECRET
from trialyard._hosted.llm.completions import MALFORMED, Completion, Request, read_completion
from trialyard._hosted.llm.credentials import Credentials
from trialyard._hosted.llm.errors import NoCompletion, TooLong, TooSlow
from trialyard._hosted.llm.settings import ModelSettings

_MOST_TRIES = 6
_TRIES_IF_NEVER_REACHED = 3
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 60.0
_SECONDS_TO_CONNECT = 10.0
_LONGEST_PROBLEM = 400
_HTTP_LOGS = [logging.getLogger(name) for name in ("httpx", "httpx2", "openai._base_client")]
_TOO_LONG = re.compile(r"context.(length|size|window)|too long|too many tokens", re.IGNORECASE)
_ABOUT_SCHEMA = re.compile(r"response_format|schema|grammar", re.IGNORECASE)
_jitter = random.Random()  # drawing from the global one would upset code that has seeded it


class _MalformedResponse(Exception):
    """The server's response was not a chat completion."""


@dataclass(slots=True)
class RetryState:
    """One seat's retry state. It outlasts a request that is cancelled when its tick closes."""

    on_retry: Callable[[str], None]
    answered: bool = False
    failures: int = 0
    """The number of failures in a row."""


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
        self._concurrency = asyncio.Semaphore(settings.concurrency)
        self._resume_at = 0.0
        self._structured = True
        for log in _HTTP_LOGS:
            log.addFilter(credentials)

    async def close(self) -> None:
        await self._client.close()
        for log in _HTTP_LOGS:
            log.removeFilter(self._credentials)

    async def ask(self, state: RetryState, request: Request) -> Completion:
        body = {**request.body, "model": self._settings.model}
        if request.tools:
            body = {"tools": list(request.tools), **body}
        if request.token_ids:
            body = {"logprobs": True, "return_token_ids": True, **body}
        schema = request.schema
        structured = self._structured and request.structured and bool(schema)
        shaped = {"type": "json_schema", "json_schema": {"name": "action", "schema": schema}}
        schema_refused = False
        tries = _MOST_TRIES if state.answered else _TRIES_IF_NEVER_REACHED
        while True:
            with_schema = structured and not schema_refused
            sent = {"response_format": shaped, **body} if with_schema else body
            try:
                reply = await self._send(request, sent)
            except openai.APIStatusError as error:
                status, problem = error.status_code, self._describe(error)
                is_bad_request = status in (400, 413, 422)
                if is_bad_request and (status == 413 or _TOO_LONG.search(problem)):
                    raise TooLong(problem, sent) from None
                is_schema_crash = status in (500, 501) and _ABOUT_SCHEMA.search(problem)
                if with_schema and (is_bad_request or is_schema_crash):
                    schema_refused = True
                elif is_bad_request and state.answered:  # so only this conversation is at fault
                    raise NoCompletion(problem, sent) from None
                elif (status in (408, 409, 429) or status >= 500) and not _is_unpaid(error):
                    if not self._back_off(state, problem, _MOST_TRIES, error.response.headers):
                        raise NoCompletion(problem, sent) from None
                else:
                    raise self._fault(f"{problem} {self._advice(status)}") from None
            except openai.APIConnectionError as error:
                cause = self._quoted(str(error.__cause__ or "") or error.message)
                problem = f"The server cannot be reached: {cause}"
                if not self._back_off(state, problem, tries, {}):
                    raise self._fault(f'{problem} Start it, or correct "base_url".') from None
            except _MalformedResponse as error:
                if not self._back_off(state, str(error), tries, {}):
                    raise self._fault(f"{error} {self._advice(404)}") from None
            else:
                state.answered, state.failures = True, 0
                if schema_refused:
                    self._structured = False
                return reply

    async def _send(self, request: Request, sent: Mapping[str, Any]) -> Completion:
        seconds, body = request.timeout, {**sent, "messages": request.messages}
        headers: Any = {"Authorization": self._credentials.authorization or openai.Omit()}
        async with self._concurrency:
            while (pause := self._resume_at - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            try:
                async with asyncio.timeout(seconds or None):
                    text = await self._client.post(
                        "/chat/completions", cast_to=str, body=body, options={"headers": headers}
                    )
            except TimeoutError:
                problem = f'No answer came within the "timeout" of {seconds:g} s.'
                raise TooSlow(problem, sent) from None
        return self._reply(text, sent)

    def _reply(self, text: str, sent: Mapping[str, Any]) -> Completion:
        redact = partial(self._credentials.redact, shortest=SHORTEST_REAL_SECRET)
        try:
            return read_completion(json.loads(text), sent, redact)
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

    def _describe(self, error: openai.APIStatusError) -> str:
        said = error.body.get("message") if isinstance(error.body, dict) else None
        words = self._quoted(str(said or error.response.text) or "no reason")
        return f"The server answered {error.status_code}: {words}"

    def _quoted(self, text: str) -> str:
        return " ".join(self._credentials.redact(text).split())[:_LONGEST_PROBLEM].rstrip(".") + "."

    def _advice(self, status: int) -> str:
        if status in (401, 403):
            return self._credentials.advice
        if status in (404, 405):
            return 'Check the model\'s name, and "base_url", which usually ends in /v1.'
        return "Check the account and this implementation's settings."

    def _fault(self, text: str) -> KnownFault:
        where = f"llm:{self._settings.model} at {self._credentials.url}"
        return KnownFault(Fault("connection", f"{where}: {text}"))


def _is_unpaid(error: openai.APIStatusError) -> bool:
    return error.code == "insufficient_quota"
