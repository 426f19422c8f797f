"""Requests to an OpenAI-compatible server, within limits that all trials share."""

import asyncio
import json
import logging
import random
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from trialyard._base.faults import Fault, KnownFault
from trialyard._base.redaction import SHORTEST_REAL_SECRET
from trialyard._hosted.llm.access import Access
from trialyard._hosted.llm.settings import ModelSettings
from trialyard._spaces.model import Schema

_MOST_TRIES = 6
_TRIES_IF_NEVER_REACHED = 3
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 60.0
_SECONDS_TO_CONNECT = 10.0
_LONGEST_COMPLAINT = 400
_LONGEST_ANSWER = 200_000
_HTTP_LOGS = [logging.getLogger(name) for name in ("httpx", "httpx2")]
_TOO_LONG = re.compile(r"context.(length|size|window)|too long|too many tokens", re.IGNORECASE)
_ABOUT_SCHEMA = re.compile(r"response_format|schema|grammar", re.IGNORECASE)
_jitter = random.Random()  # drawing from the global one would upset code that has seeded it


class NoReply(Exception):
    """The server has none for this action, and may have one for the next."""


class TooSlow(NoReply):
    pass


class TooLong(NoReply):
    """The conversation does not fit the model's context."""


class _Garbled(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    cut_short: bool
    tokens: Mapping[str, int]


@dataclass(slots=True)
class Caller:
    """One seat's dealings with the server. They outlast a request that the pace cuts off."""

    on_retry: Callable[[str], None]
    answered: bool = False
    failures: int = 0
    """In a row."""


class ModelServer:
    """It belongs to one event loop. A fault that waiting will not mend raises `KnownFault`."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._access = access = Access(settings)
        self._client = openai.AsyncOpenAI(
            base_url=access.url,
            api_key="unused",  # the client insists on one, and each request overrides it
            default_query=access.query,
            max_retries=0,
            timeout=openai.Timeout(None, connect=_SECONDS_TO_CONNECT),
        )
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._resume_at = 0.0
        self._structured = settings.structured
        for log in _HTTP_LOGS:
            log.addFilter(access)

    async def close(self) -> None:
        await self._client.close()
        for log in _HTTP_LOGS:
            log.removeFilter(self._access)

    async def ask(
        self, caller: Caller, messages: Sequence[Mapping[str, str]], schema: Schema
    ) -> Reply:
        body = {**self._settings.body, "model": self._settings.model, "messages": messages}
        structured = self._structured and bool(schema)
        shaped = {"type": "json_schema", "json_schema": {"name": "action", "schema": schema}}
        schema_refused = False
        tries = _MOST_TRIES if caller.answered else _TRIES_IF_NEVER_REACHED
        while True:
            with_schema = structured and not schema_refused
            try:
                reply = await self._send(
                    {"response_format": shaped, **body} if with_schema else body
                )
            except openai.APIStatusError as error:
                status, complaint = error.status_code, self._complaint(error)
                is_bad_request = status in (400, 413, 422)
                if is_bad_request and (status == 413 or _TOO_LONG.search(complaint)):
                    raise TooLong(complaint) from None
                is_schema_crash = status in (500, 501) and _ABOUT_SCHEMA.search(complaint)
                if with_schema and (is_bad_request or is_schema_crash):
                    schema_refused = True
                elif is_bad_request and caller.answered:  # then it is this one conversation
                    raise NoReply(complaint) from None
                elif (status in (408, 409, 429) or status >= 500) and not _is_unpaid(error):
                    if not self._back_off(caller, complaint, _MOST_TRIES, error.response.headers):
                        raise NoReply(complaint) from None
                else:
                    raise self._fault(f"{complaint} {self._advice(status)}") from None
            except openai.APIConnectionError as error:
                cause = self._quoted(str(error.__cause__ or "") or error.message)
                complaint = f"The server cannot be reached: {cause}"
                if not self._back_off(caller, complaint, tries, {}):
                    raise self._fault(f'{complaint} Start it, or correct "base_url".') from None
            except _Garbled as error:
                if not self._back_off(caller, str(error), tries, {}):
                    raise self._fault(f"{error} {self._advice(404)}") from None
            else:
                caller.answered, caller.failures = True, 0
                if schema_refused:
                    self._structured = False
                return reply

    async def _send(self, body: Mapping[str, Any]) -> Reply:
        seconds = self._settings.timeout
        headers: Any = {"Authorization": self._access.authorization or openai.Omit()}
        async with self._slots:
            while (pause := self._resume_at - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            try:
                async with asyncio.timeout(seconds or None):
                    text = await self._client.post(
                        "/chat/completions", cast_to=str, body=body, options={"headers": headers}
                    )
            except TimeoutError:
                raise TooSlow(f'No answer came within the "timeout" of {seconds:g} s.') from None
        return self._reply(text)

    def _reply(self, text: str) -> Reply:
        try:
            completion = json.loads(text)
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            content = choice["message"].get("content") or choice["message"].get("refusal") or ""
            if not isinstance(content, str):
                content = "".join(part.get("text", "") for part in content)
            tokens = {key: int(usage.get(f"{key}_tokens") or 0) for key in ("prompt", "completion")}
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            raise _Garbled(
                f"The server sent no chat completion, but: {self._quoted(text)}"
            ) from None
        answer = self._access.hidden(content, SHORTEST_REAL_SECRET)[-_LONGEST_ANSWER:]
        return Reply(answer, choice.get("finish_reason") == "length", tokens)

    def _back_off(
        self, caller: Caller, complaint: str, most: int, headers: Mapping[str, str]
    ) -> bool:
        """Hold every trial's requests for a while. False if this caller has tried enough."""
        pause = _retry_after(headers)
        caller.failures += 1
        again = caller.failures < most
        if pause is None:
            pause = _FIRST_PAUSE * 2 ** (caller.failures - 1) * _jitter.uniform(1, 1.2) * again
        self._resume_at = max(self._resume_at, time.monotonic() + min(pause, _LONGEST_PAUSE))
        if again:
            caller.on_retry(complaint)
        else:
            caller.failures = 0
        return again

    def _complaint(self, error: openai.APIStatusError) -> str:
        said = error.body.get("message") if isinstance(error.body, dict) else None
        words = self._quoted(str(said or error.response.text) or "no reason")
        return f"The server answered {error.status_code}: {words}"

    def _quoted(self, text: str) -> str:
        return " ".join(self._access.hidden(text).split())[:_LONGEST_COMPLAINT].rstrip(".") + "."

    def _advice(self, status: int) -> str:
        if status in (401, 403):
            return self._access.advice
        if status in (404, 405):
            return 'Check the model\'s name, and "base_url", which usually ends in /v1.'
        return "Check the account and this implementation's settings."

    def _fault(self, text: str) -> KnownFault:
        where = f"llm:{self._settings.model} at {self._access.url}"
        return KnownFault(Fault("connection", f"{where}: {text}"))


def _is_unpaid(error: openai.APIStatusError) -> bool:
    return error.code == "insufficient_quota"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if (seconds := float(headers.get(name, "")) * unit) >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        return max(
            parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0
        )
    return None
