"""`services orchestrator`. The conformance kit checks how its trials behave."""

import json
import os
import socket
import subprocess

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from processes import served, started, trialyard

ANY_PORTS = ["services", "orchestrator", "--lifecycle_port=0", "--actor_port", "0"]


def test_variables_configure_it_and_flags_beat_them(arena, cli, tmp_path):
    with served("serve", "--port", 0, cwd=arena) as service:
        (tmp_path / "params.yaml").write_text(f"""
trial_params:
  environment: {{endpoint: "{service.url}", implementation: missing}}
  actors: [{{name: bo, actor_class: player, endpoint: "{service.url}", implementation: steady}}]
""")
        variables = {
            "COGMENT_LIFECYCLE_PORT": "nonsense",
            "TRIAL_ACTOR_PORT": "0",
            "COGMENT_DEFAULT_PARAMS_FILE": "params.yaml",
            "COGMENT_STATUS_FILE": "status",
            "COGMENT_LOG_FILE": "log",
            "COGMENT_WEB_PROXY_PORT": "0",
        }
        (tmp_path / "status").write_text("x")
        with served(*ANY_PORTS[:3], cwd=tmp_path, env=variables) as server:
            assert cli("run", "--orchestrator", server.url).returncode == 1
            port = server.url.rpartition(":")[2]
            busy = trialyard(*ANY_PORTS, "--actor_port", port)
            assert (busy.returncode, busy.stdout) == (2, "")
            assert "the port is in use" in busy.stderr
            server.process.terminate()
            assert server.process.wait() == 0
            assert (server.process.stdout.read(), server.log()) == ("", "")
    assert (tmp_path / "status").read_text() == "xIRT"
    ready, entry = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert "Trial Lifecycle service active" in ready["msg"]
    assert (entry["level"], entry["component"]) == ("error", "orchestrator")
    assert '"missing"' in entry["msg"]


def test_the_status_file_may_be_a_pipe(spawn, tmp_path):
    os.mkfifo(tmp_path / "status")
    process = spawn(*ANY_PORTS, f"--status_file={tmp_path / 'status'}")
    with (tmp_path / "status").open() as status:
        assert status.read(2) == "IR"
        process.terminate()
        assert status.read() == "T"
    assert process.wait() == 0


@pytest.mark.process
def test_mutual_tls_lets_in_only_those_with_a_certificate(tmp_path):
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 "
        "-keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    key, cert = ((tmp_path / name).read_bytes() for name in ("key.pem", "cert.pem"))
    flags = [*ANY_PORTS, "--root_cert=cert.pem", "--trust_chain=cert.pem"]

    def health(url, *pems):
        credentials = grpc.ssl_channel_credentials(*pems)
        with grpc.secure_channel(url.removeprefix("grpc://"), credentials) as channel:
            return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status

    with served(*flags, "--private_key=key.pem", cwd=tmp_path) as server:
        assert health(server.url, cert, key, cert) == health_pb2.HealthCheckResponse.SERVING
        with pytest.raises(grpc.RpcError):
            health(server.url, cert)
    assert "is not the PEM key" in trialyard(*flags, "--private_key=cert.pem", cwd=tmp_path).stderr


@pytest.mark.process
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["services", "proxy"], "no `services web_proxy`"),
        ([*ANY_PORTS, "--actor_web_origins=http://a.example"], "without --actor_web_port"),
        ([*ANY_PORTS, "--actor_web_origins=*"], '"*" is not an origin'),
        ([*ANY_PORTS, "--directory_registration_host=here"], "needs a directory"),
        ([*ANY_PORTS, "--pre_trial_hooks=nonsense,more"], '"nonsense"'),
        ([*ANY_PORTS, "--root_cert", __file__], "--trust_chain"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(words, said):
    done = trialyard(*words)
    assert done.returncode == 2
    assert said in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.process
@pytest.mark.parametrize("service", ["directory", "model_registry", "trial_datastore"])
def test_with_json_logs_a_service_prints_nothing_else(tmp_path, service):
    with started("services", service, "--port=0", "--log_format=json", cwd=tmp_path) as process:
        first = json.loads(process.stdout.readline())
        process.terminate()
        rest = [json.loads(line) for line in "".join(process.communicate()).splitlines()]
    assert first["msg"].startswith("listening on grpc://127.0.0.1:")
    assert {(each["level"], each["component"]) for each in [first, *rest]} == {("info", service)}


@pytest.mark.process
@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("services directory --persistence_file= --port={port}", "the port is in use"),
        ("services orchestrator --actor_port=0 --lifecycle_port={port}", "the port is in use"),
        ("serve random --port={port}", "the port is in use"),
        ("services registry --port=0 --archive_dir=missing", "does not exist"),
    ],
)
def test_with_json_logs_a_fatal_error_is_json(tmp_path, words, said):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        words = words.format(port=holder.getsockname()[1]).split()
        done = trialyard(*words, "--log-format=json", "--log-level=off", cwd=tmp_path)
    entry = json.loads(done.stderr)
    assert (done.returncode, done.stdout, entry["level"]) == (2, "", "error")
    assert said in entry["msg"]


@pytest.mark.process
def test_with_json_logs_the_orchestrators_address_stays_plain():
    with started(*ANY_PORTS, "--log_format=json") as process:
        assert process.stdout.readline().startswith("listening on grpc://")


@pytest.mark.process
@pytest.mark.parametrize("off", ["", "off", "False"])
def test_the_words_for_no_web_port_or_directory_still_start_it(off):
    directory = "endpoint", "auto_register", "registration_host", "registration_properties"
    names = "actor_web_port", "actor_http_port", *(f"directory_{name}" for name in directory)
    with served(*ANY_PORTS, *(f"--{name}={off}" for name in names)) as server:
        server.wait_for("service active")
        server.process.terminate()
        assert (server.process.wait(), server.process.stdout.read()) == (0, "")
