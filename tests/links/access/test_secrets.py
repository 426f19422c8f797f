"""Secrets are planted, and then looked for in every output and in the store's bytes."""

import json
import re

import httpx
import pytest
from fastapi.testclient import TestClient

from ports import reserved_port
from processes import served, trialyard
from trialyard import Orchestrator, TrialyardError
from trialyard.web import Client, create_app

PLANTED = {
    "TRIALYARD_TOKEN": "planted-token",
    "OPENAI_API_KEY": "planted-key",
    "DATABASE_URL": "postgres://me:planted-password@127.0.0.1/db",
}


def stored(folder):
    return "".join(each.read_text("latin-1") for each in folder.rglob("*") if each.is_file())


def all_that_is_shown(app):
    with TestClient(app) as http:
        [scenario] = [each["id"] for each in http.get("/api/scenarios").json()["scenarios"]]
        trial = http.post("/api/trials", json={"scenario": scenario}).json()["id"]
        http.delete(f"/api/trials/{trial}")
        listed = http.get("/api/trials", params={"scenario": scenario})
        assert listed.json()["trials"][0]["id"] == trial
        paths = [
            path for path, it in http.get("/openapi.json").json()["paths"].items() if "get" in it
        ]
        paths += [f"/api/scenarios/{scenario}", "/api/scenarios/unknown", "/docs", "/metrics"]
        return "".join(http.get(path.replace("{id}", trial)).text for path in paths)


@pytest.mark.process
def test_no_secret_reaches_a_log_a_record_or_an_error(lobby, tmp_path):
    flags = ["--port=0", "--log-level=debug"]
    store = ["--store", tmp_path / "trials.db", "--web-port=0"]
    with (
        served("orchestrator", *flags, *store, cwd=lobby, env=PLANTED) as yard,
        served("serve", *flags, cwd=lobby, env=PLANTED) as service,
    ):
        web, said = yard.process.stdout.readline().split()[-1], []

        def ask(*words):
            done = trialyard(*words, "--orchestrator", yard.url, cwd=lobby, env=PLANTED)
            said.append(done.stdout + done.stderr)
            return done.stdout.strip()

        ask("run", "--actor=ana=blabber")
        ask("run", f"--actor=bo=blabber@{service.url}")
        ask("run", "--actor=bo=steady@" + service.url.replace("//", "//me:planted-password@"))
        trial = ask("trials", "start", "--actor=bo=cogment://client")
        seat = json.loads(ask("trials", "seats", trial, "--json"))["seat_tokens"]["bo"]
        said.pop()
        words = [yard.url, trial, "--as=bo", "--implementation=blabber", "--token", seat]
        said.append(trialyard("join", *words, cwd=lobby, env=PLANTED).stderr)

        bearer = {"authorization": "Bearer planted-token"}
        started = httpx.post(f"{web}/api/trials", json={"open_seats": ["bo"]}, headers=bearer)
        link = re.search(r"/seat/([\w-]+)", started.text)[1]
        for path in (f"/seat/{link}", f"/api/seats/{link}", "/metrics"):
            said.append(httpx.get(web + path, headers=bearer).raise_for_status().text)
        yard.process.terminate()
        yard.process.wait()
        logs = [yard.log(), service.log(), stored(tmp_path)]
    assert all("cannot use ['***', '***', 'postgres://***@" in each for each in logs)
    for text in (*said, *logs):
        assert not any(secret in text for secret in ("planted-", seat, link)), text


@pytest.mark.process
def test_the_login_in_a_servers_url_is_neither_shown_nor_recorded(lobby, tmp_path):
    with served("web", "--port=0", "--no-record", cwd=lobby) as web:
        target = "openenv:" + web.url.replace("//", "//me:planted-password@")
        done = trialyard("run", target, "--store", tmp_path / "trials.db", cwd=tmp_path)
        assert "***@127.0.0.1" in stored(tmp_path)
        again = ["--resume", "--trials=2", "--store", tmp_path / "trials.db"]
        assert "Give that URL again" in trialyard("run", *again, cwd=tmp_path).stderr
        assert trialyard("run", target, *again, cwd=tmp_path).returncode == 0
        for keeping in ({"record": False}, {"store": tmp_path / "trials.db"}):
            assert "planted-" not in all_that_is_shown(create_app(target, lobby, **keeping))
    assert "planted-" not in done.stdout + done.stderr + stored(tmp_path)


@pytest.mark.parametrize("password", [f"planted-{sign}planted-" for sign in ("", *"@/#?")])
def test_a_login_is_hidden_from_an_error(lobby, password):
    with reserved_port() as port:
        url = f"http://me:{password}@127.0.0.1:{port}"
        for attempt in (
            lambda: create_app(url, lobby),
            lambda: create_app(f"openenv:{url}", lobby, record=False),
            lambda: Client.from_command(["false", url]),
        ):
            with pytest.raises(TrialyardError, match=r"\*\*\*@127") as raised:
                attempt()
            assert "planted-" not in str(raised.value)


@pytest.mark.process
@pytest.mark.parametrize("style", ["text", "json"])
async def test_no_text_can_forge_a_log_entry(lobby, style):
    flags = ["--port=0", "--log-format", style, "--log-level=error"]
    with (
        served("orchestrator", *flags, "--no-record", cwd=lobby) as yard,
        served("serve", *flags, cwd=lobby) as service,
    ):
        async with Orchestrator(url=yard.url) as remote:
            trial = await (await remote.start(actors={"bo": f"forger@{service.url}"}))
        logs = yard.log(), service.log()
    for log in logs:
        [entry] = [line for line in log.splitlines() if not line.startswith("    ")]
        assert "forged" in log
        assert "\x1b" not in log
        if style == "json":
            expected = {"level": "error", "trial": trial.id, "participant": "bo", "tick": 0}
            assert json.loads(entry).items() >= expected.items()
