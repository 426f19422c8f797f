"""Prometheus metrics: their text, a port that serves it, and those of a hosting service."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from http import HTTPStatus
from types import SimpleNamespace
from typing import Any, NamedTuple

from trialyard._base.certificates import own_identity
from trialyard._base.extras import require
from trialyard._base.faults import Fault
from trialyard._base.redaction import redact
from trialyard._base.settings import Settings
from trialyard._core.outcomes import Outcome
from trialyard._links.grpc.access import HttpCheck, address, bind_host, listen
from trialyard._sessions.host import Host
from trialyard._sessions.internals import inbox_of
from trialyard._sessions.session import Session

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
MOST_IMPLEMENTATIONS = 100
_LONGEST_LABEL = 100
_HEAD_BYTES = 16 * 2**10
_SECONDS_TO_ASK = 10.0


class Family(NamedTuple):
    name: str
    kind: str
    meaning: str
    values: Mapping[tuple[str, ...], float]
    labels: tuple[str, ...] = ()


Collect = Callable[[], Iterable[Family]]


def require_metrics() -> None:
    require("metrics", "prometheus_client")


def exposition(families: Iterable[Family], registry: Any = None) -> bytes:
    """Ours, then a registry's. The default one has the process's, and any of user code."""
    require_metrics()
    from prometheus_client import REGISTRY, Metric, generate_latest

    metrics = []
    for family in families:
        name = f"trialyard_{family.name}"
        metric = Metric(name, family.meaning, family.kind)
        sample = f"{name}_total" if family.kind == "counter" else name
        for labels, value in family.values.items():
            metric.add_sample(sample, dict(zip(family.labels, labels, strict=True)), value)
        metrics.append(metric)
    ours: Any = SimpleNamespace(collect=lambda: metrics)
    return generate_latest(ours) + generate_latest(REGISTRY if registry is None else registry)


class Labels:
    """Callers can make up the names of implementations, and each would be a series for ever."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def of(self, implementation: str) -> str:
        if implementation not in self._known:
            if len(self._known) >= MOST_IMPLEMENTATIONS:
                return "(other)"
            label = redact(implementation)[:_LONGEST_LABEL].encode(errors="replace").decode()
            self._known[implementation] = label or "(default)"
        return self._known[implementation]


def unread_events(host: Host) -> int:
    return sum(inbox_of(session).unread for session in host.sessions)


class HostMetrics:
    """Counts a participant when it leaves. Those still playing are looked at by each scrape."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._labels = Labels()
        self._ended: Counter[tuple[str, ...]] = Counter()
        self._ticks: Counter[tuple[str, ...]] = Counter()
        host.on_leave = self._add

    def collect(self) -> Iterator[Family]:
        playing, ticks = Counter[tuple[str, ...]](), self._ticks.copy()
        for session in self._host.sessions:
            playing[self._label(session)] += 1
            ticks[self._label(session)] += max(session.get_tick_id(), 0)
        by = ("implementation",)
        yield Family("sessions", "gauge", "Participants now playing.", playing, by)
        meaning = "Participants that have left."
        yield Family("sessions_ended", "counter", meaning, self._ended, (*by, "outcome"))
        yield Family("session_ticks", "counter", "Ticks that participants reached.", ticks, by)
        depths: dict[tuple[str, ...], float] = {("unread_events",): unread_events(self._host)}
        yield Family("queue_depth", "gauge", "What is waiting.", depths, ("queue",))

    def _add(self, session: Session, fault: Fault | None) -> None:
        inbox = inbox_of(session)
        outcome = inbox.ending.outcome if inbox.ending else inbox.outcome
        self._ended[*self._label(session), str(Outcome.FAILED if fault else outcome or "left")] += 1
        self._ticks[self._label(session)] += max(inbox.tick, 0)

    def _label(self, session: Session) -> tuple[str]:
        return (self._labels.of(session.impl_name),)


class MetricsServer:
    """Starts and stops like a gRPC `Server`. It answers on the loop, where the figures are."""

    def __init__(
        self,
        collect: Collect,
        settings: Settings,
        *,
        registry: Any = None,
    ) -> None:
        require_metrics()
        self.url = ""
        self._collect = collect
        self._registry = registry
        self._host = bind_host(settings)
        self._check = HttpCheck(settings, self._host)
        self._tls = identity.server_context() if (identity := own_identity(settings)) else None
        self._callers: set[asyncio.StreamWriter] = set()

    async def start(self, port: int) -> int:
        listener = listen(self._host, port)
        port = int(listener.getsockname()[1])
        self._server = await asyncio.start_server(
            self._talk, sock=listener, ssl=self._tls, limit=_HEAD_BYTES
        )
        self.url = f"{'https' if self._tls else 'http'}://{address(self._host, port)}/metrics"
        return port

    async def stop(self) -> None:
        self._server.close()
        for writer in self._callers:
            writer.transport.abort()

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._callers.add(writer)
        try:
            with suppress(OSError, EOFError, asyncio.LimitOverrunError):
                async with asyncio.timeout(_SECONDS_TO_ASK):
                    head = await reader.readuntil(b"\r\n\r\n")
                    writer.write(self._answer(head.decode("latin-1")))
                    writer.close()
                    await writer.wait_closed()
        finally:
            self._callers.remove(writer)
            writer.transport.abort()

    def _answer(self, head: str) -> bytes:
        request, *lines = head.split("\r\n")
        pairs = (line.partition(":") for line in lines)
        headers = {name.lower(): value.strip() for name, _, value in pairs}
        verb, _, target = request.rpartition(" ")[0].partition(" ")
        if refusal := self._check.refusal(headers, self._host):
            return _response(refusal[0], f"{refusal[2]}\n".encode())
        if verb != "GET" or target.partition("?")[0] not in ("/", "/metrics"):
            return _response(404, b"This port has only GET /metrics.\n")
        return _response(200, exposition(self._collect(), self._registry))


def _response(status: int, body: bytes) -> bytes:
    lines = [
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
        f"content-type: {CONTENT_TYPE}",
        f"content-length: {len(body)}",
        "connection: close",
        *(["www-authenticate: Bearer"] if status == 401 else []),
    ]
    return "\r\n".join([*lines, "", ""]).encode() + body
