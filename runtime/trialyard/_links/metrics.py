"""Prometheus metrics: their text format, the port that serves them, and a service's own."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from http import HTTPStatus
from types import SimpleNamespace
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from trialyard._base.certificates import own_identity
from trialyard._base.extras import require
from trialyard._base.faults import Fault
from trialyard._base.secrets.redaction import redact
from trialyard._base.settings import Settings
from trialyard._core.outcomes import Outcome
from trialyard._links.grpc.access import HttpCheck, address, bind_host, listen
from trialyard._sessions.host import Host
from trialyard._sessions.internals import inbox_of
from trialyard._sessions.session import Session

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
MOST_IMPLEMENTATIONS = 100
_LONGEST_LABEL = 100
_SECONDS_TO_COLLECT = 9.0  # within the time that a request has
_POLL_SECONDS = 0.2


class Family(NamedTuple):
    """One metric, with a value for each combination of its labels."""

    name: str
    kind: str
    meaning: str
    values: Mapping[tuple[str, ...], float]
    labels: tuple[str, ...] = ()


Collect = Callable[[], Iterable[Family]]


def require_metrics() -> None:
    require("metrics", "prometheus_client")


def exposition(families: Iterable[Family], registry: Any = None) -> bytes:
    """Render these metrics and a registry's in Prometheus's text format."""
    require_metrics()
    from prometheus_client import generate_latest

    return generate_latest(_snapshot(families, registry))


def _snapshot(families: Iterable[Family], registry: Any) -> Any:
    """Return a collector that holds these metrics, then a registry's, as they are now.

    The default registry has the process's metrics, and any of user code.
    """
    from prometheus_client import REGISTRY, Metric

    metrics = []
    for family in families:
        name = f"trialyard_{family.name}"
        metric = Metric(name, family.meaning, family.kind)
        sample = f"{name}_total" if family.kind == "counter" else name
        for labels, value in family.values.items():
            metric.add_sample(sample, dict(zip(family.labels, labels, strict=True)), value)
        metrics.append(metric)
    metrics += (REGISTRY if registry is None else registry).collect()
    return SimpleNamespace(collect=lambda: metrics)


class Labels:
    """A bounded set of implementation labels: callers can invent names, and each is a series."""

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
    """A service's metrics. Sessions are counted when they end, and live ones at each scrape."""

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
    """The port that Prometheus scrapes. Threads answer it, and the loop collects the figures."""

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

    async def start(self, port: int) -> int:
        """Return the port, which is a free one if 0 was asked for."""
        from trialyard._links.metrics_http import MetricsHttpServer

        self._loop = asyncio.get_running_loop()
        self._server = server = MetricsHttpServer(listen(self._host, port), self._app, self._tls)
        serve = partial(server.serve_forever, _POLL_SECONDS)
        threading.Thread(target=serve, name="trialyard-metrics", daemon=True).start()
        scheme = "https" if self._tls else "http"
        self.url = f"{scheme}://{address(self._host, server.server_port)}/metrics"
        return server.server_port

    async def stop(self) -> None:
        self._server.stop()

    def _app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Check a request, and pass it to prometheus-client's app. It runs on a server's thread."""
        from prometheus_client import make_wsgi_app

        headers = {key[5:].lower(): each for key, each in environ.items() if key[:5] == "HTTP_"}
        if refusal := self._check.refusal(headers, self._host):
            return _refuse(start_response, refusal[0], refusal[2])
        if environ["REQUEST_METHOD"] != "GET" or environ["PATH_INFO"] not in ("/", "/metrics"):
            return _refuse(start_response, 404, "This port has only GET /metrics.")
        scraped: Future[Any] = Future()
        self._loop.call_soon_threadsafe(self._scrape, scraped)
        try:
            app: WSGIApplication = make_wsgi_app(scraped.result(_SECONDS_TO_COLLECT))
        except TimeoutError:
            return _refuse(start_response, 503, "The event loop is blocked.")
        return app(environ | {"QUERY_STRING": ""}, start_response)  # a snapshot has no filters

    def _scrape(self, scraped: Future[Any]) -> None:
        try:
            scraped.set_result(_snapshot(self._collect(), self._registry))
        except Exception as error:  # from a collector of user code
            scraped.set_exception(error)


def _refuse(start_response: StartResponse, status: int, reason: str) -> list[bytes]:
    challenge = [("www-authenticate", "Bearer")] if status == 401 else []
    headers = [("content-type", CONTENT_TYPE), *challenge]
    start_response(f"{status} {HTTPStatus(status).phrase}", headers)
    return [f"{reason}\n".encode()]
