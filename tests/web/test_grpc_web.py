"""gRPC-Web on `--actor_web_port`, frame by frame. scripts/cogment_js_sdk.py has a real browser."""

import json
import socket
import ssl
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import httpx
import pytest
import trustme
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.frames import Opcode
from websockets.sync.client import connect
from websockets.uri import parse_uri

from ports import reserved_port
from processes import served, trialyard
from trialyard._wire import cogment_pb2 as wire

LIFECYCLE = "/cogmentAPI.TrialLifecycleSP/"
RUN_TRIAL = "/cogmentAPI.ClientActorSP/RunTrial"
GRPC_WEB = {"content-type": "application/grpc-web+proto"}
OK, UNKNOWN, INVALID, TOO_LATE, TOO_LARGE = 0, 2, 3, 4, 8
UNIMPLEMENTED, UNAVAILABLE, UNAUTHENTICATED = 12, 14, 16
AS_ANA = wire.ActorRunTrialOutput(state=wire.NORMAL, init_output={"actor_name": "ana"})


def frame(message):
    data = message if isinstance(message, bytes) else message.SerializeToString()
    return b"\0" + len(data).to_bytes(4) + data


def frames(chunks):
    """Yield bytes for each message, and a dict for each frame of headers."""
    data = b""
    for chunk in chunks:
        data += chunk
        while len(data) >= (end := 5 + int.from_bytes(data[1:5])):
            flag, content, data = data[0], data[5:end], data[end:]
            lines = content.decode("ascii").splitlines() if flag == 0x80 else None
            yield content if lines is None else dict(line.split(": ", 1) for line in lines)


def status(trailers):
    return int(trailers["grpc-status"]), unquote(trailers["grpc-message"])


class Port:
    def __init__(self, server, url):
        self.server, self.url = server, url
        self.http = httpx.Client(headers=GRPC_WEB, timeout=60, trust_env=False)

    def call(self, name, body=b"\0" * 5, prefix="", **headers):
        headers = {key.replace("_", "-"): value for key, value in headers.items()}
        reply = self.http.post(self.url + prefix + LIFECYCLE + name, content=body, headers=headers)
        *messages, trailers = frames([reply.raise_for_status().content])
        return *status(trailers), messages

    def start(self, **options):
        code, details, messages = self.call("StartTrial", **options)
        assert code == OK, details
        return wire.TrialStartReply.FromString(*messages).trial_id

    @contextmanager
    def watch(self):
        with self.http.stream("POST", f"{self.url}{LIFECYCLE}WatchTrials", content=frame(b"")) as r:
            yield frames(r.iter_bytes())

    def connect(self, path=RUN_TRIAL, **options):
        url = self.url.replace("http", "ws", 1) + path
        return connect(url, subprotocols=["grpc-websockets"], proxy=None, **options)

    @contextmanager
    def seat(self, trial_id, headers="", prefix=""):
        with self.connect(prefix + RUN_TRIAL) as connection:
            connection.send(f"Trial-Id: {trial_id}\r\n{headers}".encode())
            connection.send(b"\0" + frame(AS_ANA))
            replies = frames(connection)
            assert next(replies) == GRPC_WEB
            yield connection, replies


def play(connection, replies):
    """Double each number. Return the sum of the rewards, and the status."""
    total, ending = 0, False
    for reply in replies:
        if isinstance(reply, dict):
            return total, status(reply)
        told = wire.ActorRunTrialInput.FromString(reply)
        total += told.reward.value
        ending |= told.state == wire.LAST
        if told.HasField("observation"):
            tag, number = told.observation.content
            action = {"tick_id": -1, "content": bytes([tag, 2 * number])}
            answer = (
                {"state": wire.LAST_ACK} if ending else {"state": wire.NORMAL, "action": action}
            )
            connection.send(b"\0" + frame(wire.ActorRunTrialOutput(**answer)))
    raise AssertionError("no status came")


def until_ended(changes, trial_id):
    ended = wire.TrialListEntry(trial_id=trial_id, state=wire.ENDED)
    assert ended in map(wire.TrialListEntry.FromString, changes)


@contextmanager
def opened(*flags, env=None):
    command = "services", "orchestrator", "--lifecycle_port=0", "--actor_port=0"
    with (
        reserved_port() as number,
        served(*command, f"--actor_web_port={number}", *flags, env=env) as server,
    ):
        urls = (line.split()[-1] for line in server.process.stdout)
        port = Port(server, next(url for url in urls if url.startswith("http")))
        with port.http:
            yield port
        assert "Traceback" not in server.log()


@pytest.fixture(scope="module")
def params(tmp_path_factory, other_processes):
    """The flag for a game of three rounds, in which ana's seat is open."""
    with served("serve", "--port=0", cwd=Path(__file__).parent / "doubling") as service:
        parameters = {
            "environment": {"endpoint": service.url, "implementation": "doubling"},
            "actors": [{"name": "ana", "actor_class": "player", "endpoint": "cogment://client"}],
        }
        file = tmp_path_factory.mktemp("grpc-web") / "params.yaml"
        file.write_text(json.dumps({"trial_params": parameters}))
        yield f"--params={file}"


@pytest.fixture(scope="module")
def port(params):
    origins = "--actor_web_origins=HTTPS://Play.example:443/, http://b.example:3000"
    with opened(params, origins, env={"TRIALYARD_MAX_REQUEST_BYTES": "1000"}) as port:
        yield port


def test_a_page_starts_watches_and_plays_a_trial(port):
    with port.watch() as changes:
        trial_id = port.start()
        with port.seat(trial_id) as seat:
            assert play(*seat) == (3, (OK, ""))
            assert list(seat[1]) == []
        until_ended(changes, trial_id)


def test_several_trials_come_in_one_header(port):
    ids = [port.start(), port.start()]
    hard = frame(wire.TerminateTrialRequest(hard_termination=True))
    with port.watch() as changes:
        assert port.call("TerminateTrial", hard, trial_id=", ".join(ids))[0] == OK
        until_ended(changes, ids[1])
    _, _, messages = port.call("GetTrialInfo", trial_id=", ".join(ids))
    listed = wire.TrialInfoReply.FromString(*messages).trial
    assert [(each.trial_id, each.state) for each in listed] == [(id, wire.ENDED) for id in ids]


def test_any_method_works_on_a_socket_however_its_frame_is_split(port):
    request = frame(wire.StatusRequest(names=["overall_load"]))
    with port.connect(f"{LIFECYCLE}Status") as connection:
        for message in (b"x-grpc-web: 1\r\n", b"\0" + request[:3], b"\0" + request[3:], b"\1"):
            connection.send(message)
        _, reply, trailers = frames(connection)
    assert wire.StatusReply.FromString(reply).statuses == {"overall_load": "0"}
    assert status(trailers) == (OK, "")


def test_a_handlers_refusal_arrives_whole(port):
    with port.seat("100% é") as (_, replies):
        code, details = status(next(replies))
    assert code == UNKNOWN
    assert details.startswith('No trial "100% ')


@pytest.mark.parametrize("leave", [lambda it: it.close(), lambda it: it.send(b"\1")])
def test_a_page_that_leaves_ends_its_trial(port, leave):
    with port.watch() as changes, port.seat(trial_id := port.start()) as (connection, replies):
        next(replies)
        leave(connection)
        until_ended(changes, trial_id)


@pytest.mark.parametrize(
    ("name", "body", "code", "said"),
    [
        ("Version", b"", INVALID, "takes one message"),
        ("Version", frame(b"") * 2, INVALID, "takes one message"),
        ("Version", frame(b"abc")[:-1], INVALID, "middle of a frame"),
        ("Version", frame(b"\xff"), INVALID, "not of the type"),
        ("Version", b"\1\0\0\0\0", INVALID, "uncompressed"),
        ("Version", b"\0\xff\xff\xff\xff", TOO_LARGE, "TRIALYARD_MAX_REQUEST_BYTES"),
        ("Nothing", frame(b""), UNIMPLEMENTED, "Nothing is not among"),
    ],
)
def test_a_bad_request_gets_a_status(port, name, body, code, said):
    got, details, messages = port.call(name, body)
    assert (got, messages) == (code, [])
    assert said in details


@pytest.mark.parametrize(
    ("messages", "said"),
    [(["a: b"], "binary"), ([b"no colon"], "NAME: VALUE"), ([b"a: b", b"\2"], "the byte 0")],
)
def test_a_bad_socket_gets_a_status(port, messages, said):
    with port.connect() as connection:
        for message in messages:
            connection.send(message)
        _, trailers = frames(connection)
    assert status(trailers)[0] == INVALID
    assert said in status(trailers)[1]


@pytest.mark.parametrize(
    "name",
    ["ModelRegistrySP/DeleteModel", "TrialDatastoreSP/RetrieveTrials", "ModelRegistrySP/Version"],
)
def test_a_page_reaches_neither_models_nor_records(port, name):
    (trailers,) = frames(
        [port.http.post(f"{port.url}/cogmentAPI.{name}", content=frame(b"")).content]
    )
    assert status(trailers)[0] == UNIMPLEMENTED


def test_a_socket_is_closed_by_a_message_over_the_limit(port):
    with port.connect() as connection, pytest.raises(ConnectionClosed, match="1009"):
        connection.send(b"a: b")
        connection.send(b"\0" + frame(bytes(1001)))
        list(connection)


def test_other_requests_are_told_what_the_port_is(port):
    assert set(port.http.get(port.url).json()) == {"message", "version", "version_hash"}
    text = {"content-type": "application/grpc-web-text"}
    assert port.http.post(f"{port.url}{LIFECYCLE}Version", headers=text).status_code == 415
    assert port.http.get(port.url, headers={"host": "play.example"}).status_code == 403


@pytest.mark.parametrize(
    "origin",
    ["http://localhost:3000", "http://[::1]:8", "https://play.example", "http://b.example:3000"],
)
def test_pages_from_loopback_or_the_list_are_let_in(port, origin):
    names = "content-type,x-grpc-web,trial-id"
    asked = {"origin": origin, "access-control-request-headers": names}
    preflight = port.http.options(f"{port.url}{LIFECYCLE}Version", headers=asked)
    reply = port.http.post(f"{port.url}{LIFECYCLE}Version", content=frame(b""), headers=asked)
    assert preflight.headers["access-control-allow-headers"] == names
    for each in (preflight, reply):
        assert each.raise_for_status().headers["access-control-allow-origin"] == origin
    with port.connect(origin=origin) as connection:
        assert connection.subprotocol == "grpc-websockets"


@pytest.mark.parametrize(
    "origin", ["http://play.example", "http://b.example", "http://localhost.example", "null"]
)
def test_other_pages_are_refused_and_the_log_says_so_once(port, origin):
    for method in ("OPTIONS", "POST"):
        reply = port.http.request(
            method, f"{port.url}{LIFECYCLE}StartTrial", headers={"origin": origin}
        )
        assert reply.status_code == 403
        assert "access-control-allow-origin" not in reply.headers
    with pytest.raises(InvalidStatus, match="403"), port.connect(origin=origin):
        pass
    assert port.server.log().count(f"A page from {origin} was refused") == 1


def test_tokens_open_what_they_open_on_the_grpc_port(params):
    env = {"TRIALYARD_TOKEN": "open/sesame"}
    with opened(params, env=env) as port:
        for wrong in ({}, {"authorization": "Bearer other"}, {"prefix": "/token/other"}):
            assert port.call("StartTrial", **wrong)[0] == UNAUTHENTICATED
        first = port.start(authorization="Bearer open/sesame")
        second = port.start(prefix="/token/open%2Fsesame")
        listed = trialyard("trials", "seats", first, "--orchestrator", port.server.url, env=env)
        token = listed.stdout.split()[-1]
        guest = {"prefix": f"/token/{token}"}
        assert port.call("TerminateTrial", trial_id=first, **guest)[0] == UNAUTHENTICATED
        for trial_id, options in ((first, {}), (second, guest)):
            with port.seat(trial_id, **options) as (_, replies):
                assert status(next(replies))[0] == UNAUTHENTICATED
        for trial_id, options in (
            (first, guest),
            (second, {"headers": "authorization: Bearer open/sesame\r\n"}),
        ):
            with port.seat(trial_id, **options) as seat:
                assert play(*seat) == (3, (OK, ""))


@pytest.mark.process
def test_a_separate_lifecycle_port_stays_out_of_reach():
    with reserved_port() as number, opened(f"--lifecycle_port={number}") as port:
        code, details, _ = port.call("StartTrial")
    assert code == UNIMPLEMENTED
    assert "--lifecycle_port" in details


@pytest.mark.process
@pytest.mark.parametrize("mutual", [False, True])
def test_tls_is_that_of_the_grpc_port(tmp_path, mutual):
    authority, context = trustme.CA(), ssl.create_default_context()
    issued, (root, own) = authority.issue_cert("127.0.0.1"), (tmp_path / "root", tmp_path / "own")
    authority.cert_pem.write_to_path(root)
    authority.configure_trust(context)
    issued.private_key_pem.write_to_path(key := tmp_path / "key")
    issued.cert_chain_pems[0].write_to_path(own)
    flags = [f"--tls-cert={own}", f"--tls-key={key}"]
    if mutual:
        flags = [f"--trust_chain={own}", f"--private_key={key}", f"--root_cert={root}"]
    with opened(*flags) as port, httpx.Client(verify=context, trust_env=False) as client:
        assert port.url.startswith("https:")
        if mutual:
            with pytest.raises((httpx.TransportError, ssl.SSLError)):
                client.get(port.url)
            issued.configure_cert(context)
        assert client.get(port.url).status_code == 200


def freeze_in_seat(port, trial_id):
    """Ask for a seat, and answer no ping until dropped. Return whether the seat was given."""
    url = parse_uri(port.url.replace("http", "ws") + RUN_TRIAL)
    protocol = ClientProtocol(url, subprotocols=["grpc-websockets"])
    with socket.create_connection((url.host, url.port), 60) as frozen, suppress(ConnectionError):
        protocol.send_request(protocol.connect())
        frozen.sendall(b"".join(protocol.data_to_send()))
        while not protocol.events_received():
            protocol.receive_data(frozen.recv(4096))
        protocol.send_binary(f"trial-id: {trial_id}".encode())
        protocol.send_binary(b"\0" + frame(AS_ANA))
        frozen.sendall(b"".join(protocol.data_to_send()))
        while data := frozen.recv(4096):
            protocol.receive_data(data)
    chunks = [each.data for each in protocol.events_received() if each.opcode is Opcode.BINARY]
    return any(not isinstance(each, dict) for each in frames(chunks))


def test_a_seat_that_answers_no_ping_is_given_up(params):
    with opened(params, "--liveness=3") as port, port.watch() as changes:
        trials = (port.start() for _ in range(10))  # a slow client is dropped before it has a seat
        until_ended(changes, next(each for each in trials if freeze_in_seat(port, each)))


def test_a_socket_that_sends_no_request_is_given_up(params):
    def last_words():
        """None if a slow client missed a ping, or lost frames as it answered the last one."""
        with port.connect() as mute, suppress(ConnectionClosed):
            return next((each for each in frames(mute) if "grpc-status" in each), None)

    with opened(params, "--liveness=3") as port:
        assert status(next(filter(None, (last_words() for _ in range(10)))))[0] == TOO_LATE


def test_sigterm_lets_a_trial_finish_and_then_tells_watchers(params):
    with opened(params, "--grace=100") as port, port.watch() as changes:
        with port.seat(port.start()) as (connection, replies):
            next(replies)
            port.server.process.terminate()
            port.server.wait_for("Stopping")
            assert port.call("Version")[0] == OK
            assert "stopping" in port.call("StartTrial")[1]
            assert play(connection, replies) == (3, (OK, ""))
        assert status(list(changes)[-1])[0] == UNAVAILABLE
        assert port.server.process.wait() == 0
