"""TLS on every port, and what a client is told when the two ends disagree."""

import json
import ssl
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

import trialyard
from processes import served
from processes import trialyard as cli
from trialyard._base.certificates import own_authorities, own_identity
from trialyard._base.settings import Settings
from trialyard.web import AsyncClient

TOKEN = {"TRIALYARD_TOKEN": "a-token-for-tests"}


@pytest.fixture(scope="module")
def secure(lobby, pems, other_processes):
    flags = ["--port=0", "--tls-cert", pems.cert, "--tls-key", pems.key]
    variables = TOKEN | {"TRIALYARD_TLS_CA": pems.ca}
    ports = ["--web-port=0", "--metrics-port=0", "--no-record"]
    with (
        served("orchestrator", *flags, *ports, cwd=lobby, env=variables) as yard,
        served("serve", *flags, cwd=lobby, env=variables) as service,
    ):
        web, metrics = (yard.process.stdout.readline().split()[-1] for _ in range(2))
        yield SimpleNamespace(
            yard=yard.url, service=service.url, web=web, metrics=metrics, env=variables
        )


@pytest.fixture
def trusting(secure, monkeypatch):
    for name, value in secure.env.items():
        monkeypatch.setenv(name, value)


def test_servers_print_the_secure_scheme(secure):
    urls = secure.yard, secure.service, secure.web, secure.metrics
    assert [url.partition(":")[0] for url in urls] == ["grpcs", "grpcs", "https", "https"]


@pytest.mark.parametrize("place", ["orchestrator", "workers"])
def test_a_run_reaches_a_secure_service(secure, lobby, place):
    where = ["--orchestrator", secure.yard] if place == "orchestrator" else ["--workers=2"]
    done = cli("run", *where, f"--actor=bo={secure.service}", "--json", cwd=lobby, env=secure.env)
    assert [each["outcome"] for each in json.loads(done.stdout)["trials"]] == ["finished"]


async def test_a_seat_is_joined_over_tls(secure, lobby, trusting):
    async with trialyard.Orchestrator(url=secure.yard) as yard:
        trial = await yard.start(actors={"bo": "cogment://client"})
        guest = secure.env | {"TRIALYARD_TOKEN": (await trial.seat_tokens())["bo"]}
        words = [secure.yard, trial.id, "--as=bo", "--implementation=steady"]
        assert cli("join", *words, cwd=lobby, env=guest).stdout.startswith("finished")


async def test_the_web_client_and_a_scraper_use_tls(secure, pems, trusting):
    async with AsyncClient(secure.web) as client:
        assert (await client.reset()).observation is not None
    trust = ssl.create_default_context(cafile=pems.ca)
    bearer = {"authorization": f"Bearer {TOKEN['TRIALYARD_TOKEN']}"}
    assert "trialyard_ticks_total" in httpx.get(secure.metrics, verify=trust, headers=bearer).text
    assert httpx.get(secure.metrics, verify=trust).status_code == 401


@pytest.mark.parametrize(
    ("old", "new", "authority", "said"),
    [
        ("", "", "stranger", "is not trusted. Set TRIALYARD_TLS_CA"),
        ("127.0.0.1", "localhost", "ca", "is for another host"),
        ("s://", "://", "ca", "speaks TLS"),
    ],
)
async def test_every_client_names_a_mismatch(
    secure, lobby, pems, trusting, monkeypatch, old, new, authority, said
):
    monkeypatch.setenv("TRIALYARD_TLS_CA", getattr(pems, authority))
    async with trialyard.Orchestrator(lobby, record=False) as yard:
        result = await (await yard.start(actors={"bo": secure.service.replace(old, new)}))
    assert result.error.kind == "connection"
    assert said in result.error.message  # a wait would have ended with the timeout's words
    with pytest.raises(trialyard.PeerError, match=said):
        async with trialyard.Orchestrator(url=secure.yard.replace(old, new)) as yard:
            await yard.start()
    with pytest.raises(trialyard.PeerError, match=said):
        async with AsyncClient(secure.web.replace(old, new)) as client:
            await client.reset()


async def test_a_secure_client_is_told_of_a_plain_port(lobby):
    async with trialyard.Orchestrator(lobby, record=False) as yard:
        url = (await yard.serve()).replace("grpc:", "grpcs:")
        result = await (await yard.start(actors={"bo": url}))
    assert "does not speak TLS. Write grpc://" in result.error.message


@pytest.mark.parametrize(
    ("cert", "key", "said"),
    [
        ("cert", None, "needs both"),
        ("stranger", "key", "is not the PEM key"),
        ("cert", "nowhere.pem", "nowhere.pem cannot be read"),
        ("cert", "-----BEGIN PRIVATE KEY-----", "not its text"),
    ],
)
async def test_bad_files_are_named(lobby, pems, monkeypatch, cert, key, said):
    monkeypatch.setenv("TRIALYARD_TLS_CERT", getattr(pems, cert))
    monkeypatch.setenv("TRIALYARD_TLS_KEY", getattr(pems, key, key) if key else "")
    async with trialyard.Orchestrator(lobby, record=False) as yard:
        with pytest.raises(trialyard.UsageError, match=said):
            await yard.serve()


@pytest.mark.parametrize("variable", ["CERT", "KEY", "CA"])
@pytest.mark.parametrize("cause", ["bare CR", "UTF-16"])
def test_a_file_that_openssl_cannot_read_is_decoded_or_has_its_cause_named(
    pems, monkeypatch, tmp_path, variable, cause
):
    files = {"CERT": pems.cert, "KEY": pems.key, "CA": pems.cert}
    text = Path(files[variable]).read_text("utf-8-sig")
    files[variable] = saved = tmp_path / "saved.pem"
    saved.write_bytes(text.encode("utf-16") if "16" in cause else text.replace("\n", "\r").encode())
    for name, path in files.items():
        monkeypatch.setenv(f"TRIALYARD_TLS_{name}", str(path))
    assert b"-----BEGIN CERTIFICATE-----\n" in own_authorities(Settings.read())
    if variable != "CA":  # ssl reads a server's own files itself
        with pytest.raises(trialyard.UsageError, match=f"saved.pem .*{cause}"):
            own_identity(Settings.read()).pems()
