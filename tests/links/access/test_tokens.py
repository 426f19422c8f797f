"""What the server's token guards, and what a seat's opens."""

import json
import os
import pty
import re
import shlex
import subprocess
from functools import partial
from types import SimpleNamespace

import grpc
import httpx
import pytest
from fastapi.routing import APIWebSocketRoute
from google.protobuf import descriptor_pool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import trialyard
from processes import COMMAND, environment, served
from processes import trialyard as command
from trialyard.web import create_app

TOKEN = "the-owners-token"
OWNER = {"TRIALYARD_TOKEN": TOKEN}
BOTH_OPEN = {"ana": "cogment://client", "bo": "cogment://client"}
SEAT_METHODS = {"/trialyard.v1.Seats/Join", "/cogmentAPI.ClientActorSP/RunTrial"}


@pytest.fixture(scope="module")
def server(lobby, other_processes):
    with served(
        "orchestrator", "--port=0", "--web-port=0", "--no-record", cwd=lobby, env=OWNER
    ) as it:
        yield SimpleNamespace(url=it.url, web=it.process.stdout.readline().split()[-1])


@pytest.fixture
async def owner(server, monkeypatch):
    monkeypatch.setenv("TRIALYARD_TOKEN", TOKEN)
    async with trialyard.Orchestrator(url=server.url) as yard:
        yield yard


@pytest.fixture
def join(server, lobby):
    def run(trial, name, token, implementation="steady"):
        words = ["--as", name, "--implementation", implementation, "--token", token]
        return command("join", server.url, trial.id, *words, cwd=lobby)

    return run


def methods_that_answer(url, metadata):
    """Of all that the server lists, those that get past the check of the token."""

    class AsOwner(grpc.StreamStreamClientInterceptor):
        def intercept_stream_stream(self, continuation, details, requests):
            bearer = [("authorization", f"Bearer {TOKEN}")]
            return continuation(details._replace(metadata=bearer), requests)

    with grpc.insecure_channel(url.removeprefix("grpc://")) as channel:
        listing = ProtoReflectionDescriptorDatabase(grpc.intercept_channel(channel, AsOwner()))
        pool = descriptor_pool.DescriptorPool(listing)
        paths = [
            f"/{service}/{method.name}"
            for service in listing.get_services()
            for method in pool.FindServiceByName(service).methods
            if service != "grpc.health.v1.Health"
        ]
        assert len(paths) > 5
        calls = {p: channel.stream_stream(p)(iter([b""]), 30, metadata) for p in paths}
        return {p for p, call in calls.items() if call.code() != grpc.StatusCode.UNAUTHENTICATED}


async def test_no_method_of_an_orchestrator_is_open(server, owner):
    trial, other = await owner.start(actors=BOTH_OPEN), await owner.start(actors=BOTH_OPEN)
    seat = ("authorization", f"Bearer {(await trial.seat_tokens())['bo']}")
    answering = partial(methods_that_answer, server.url)
    assert answering([("trial-id", trial.id)]) == set()
    assert answering([("trial-id", trial.id), ("authorization", "Bearer wrong")]) == set()
    assert answering([("trial-id", other.id), seat]) == set()
    assert answering([("trial-id", trial.id), seat]) == SEAT_METHODS
    trial.stop(hard=True)
    await trial
    assert answering([("trial-id", trial.id), seat]) == set()


@pytest.mark.process
def test_no_method_of_a_service_is_open(lobby):
    with served("serve", "--port=0", cwd=lobby, env=OWNER) as service:
        assert methods_that_answer(service.url, []) == set()


def routes_of(router):
    for route in router.routes:
        inner = getattr(route, "original_router", None)
        yield from routes_of(inner) if inner else [route]


async def test_no_web_route_is_open_but_the_page_and_a_seats_own(server, owner, lobby):
    trial = await owner.start(actors=BOTH_OPEN)
    started = httpx.post(
        f"{server.web}/api/trials",
        json={"open_seats": ["bo"]},
        headers={"authorization": f"Bearer {TOKEN}"},
    )
    link_token = re.search(r"/seat/([\w-]+)", started.text)[1]
    routes = list(routes_of(create_app(project=lobby, record=False)))
    assert {"/ws", "/metrics", "/api/trials", "/reset"} <= {route.path for route in routes}
    for token in ("wrong", (await trial.seat_tokens())["bo"], link_token):
        headers, answering = {"authorization": f"Bearer {token}"}, set()
        with httpx.Client(base_url=server.web, headers=headers) as http:
            for route in routes:
                path = re.sub(r"{.*?}", trial.id, route.path)
                if isinstance(route, APIWebSocketRoute):
                    with pytest.raises(InvalidStatus, match="403"):
                        connect(f"ws{server.web[4:]}{path}", additional_headers=headers)
                    continue
                for method in route.methods:
                    status = http.request(method, path, json={"tick": 0, "action": 1}).status_code
                    if route.path.startswith("/api/seats/{token}"):
                        assert status == 404  # a trial's id is no seat's token
                    elif status != 401:
                        answering.add(route.path.partition("{")[0])
        assert answering == {"/", "/health", "/page/", "/seat/"}
    assert httpx.get(f"{server.web}/api/seats/{link_token}").status_code == 200


@pytest.mark.process
def test_a_page_from_elsewhere_is_refused_on_loopback(lobby):
    """Even with a waiver, which is for wider addresses."""
    flags = ["--port=0", "--metrics-port=0", "--no-record", "--insecure"]
    with served("web", *flags, cwd=lobby, env={"TRIALYARD_INSECURE": "1"}) as web:
        metrics = web.process.stdout.readline().split()[-1]
        for url in (f"{web.url}/info", f"{web.url}/health", metrics):
            assert httpx.get(url).status_code == 200
            for headers in ({"host": "site.test"}, {"origin": "http://site.test"}):
                assert httpx.get(url, headers=headers).status_code == 403


async def test_a_seats_token_opens_that_seat_only(server, owner, join):
    trial = await owner.start(actors=BOTH_OPEN)
    token = (await trial.seat_tokens())["bo"]
    assert 'opens the seat "bo" only' in join(trial, "ana", token).stderr

    # Over Cogment's call, by class: the first free seat of that class is not this token's.
    with grpc.insecure_channel(server.url.removeprefix("grpc://")) as channel:
        wanted = b"\x08\x01\x12\x08\x0a\x06player"
        metadata = [("trial-id", trial.id), ("authorization", f"Bearer {token}")]
        call = channel.stream_stream("/cogmentAPI.ClientActorSP/RunTrial")
        assert b"\x0a\x02bo" in next(call(iter([wanted]), 30, metadata))


async def test_a_seats_token_fetches_no_weights(owner, join):
    await owner.publish("net", 7)
    for as_guest in (True, False):
        trial = await owner.start(actors={"bo": "cogment://client"})
        token = (await trial.seat_tokens())["bo"] if as_guest else TOKEN
        done = join(trial, "bo", token, "curious")
        assert done.returncode == as_guest
        assert ("A seat's token cannot fetch" in done.stderr) == as_guest


def test_only_a_terminal_is_shown_a_seats_token(server, lobby):
    start = ["trials", "start", "--actor=bo=steady@cogment://client", "--orchestrator", server.url]
    piped = command(*start, cwd=lobby, env=OWNER)
    asking = shlex.split(piped.stderr.splitlines()[-1])[1:]
    token = json.loads(command(*asking, "--json", env=OWNER).stdout)["seat_tokens"]["bo"]
    assert token not in piped.stdout + piped.stderr

    screen, terminal = pty.openpty()
    options = {"stdout": subprocess.DEVNULL, "stderr": terminal, "env": environment(**OWNER)}
    subprocess.run([*COMMAND, *start], cwd=lobby, check=True, **options)
    with os.fdopen(screen) as shown, os.fdopen(terminal):
        invitation = next(line for line in shown if "trialyard join" in line)
    assert command(*shlex.split(invitation)[1:], cwd=lobby).stdout.startswith("finished")
