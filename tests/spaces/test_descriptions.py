"""A proto's comments reach every schema, tool and form."""

import inspect
import json
import re
import shutil
import threading
from html import escape
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import trialyard
from chat_servers import Scripted
from processes import served
from processes import trialyard as command
from trialyard.adapters import as_trl_environment
from trialyard.web import create_app

TAVERN = Path(__file__).parent / "tavern"
OF_CALLS = [
    "What a guest does.",
    "One thing at a time.",
    "Costs a coin.",
    "A call to the bar.",
    "What to pour.",
    "On tap,",
    "all evening.",
    "Bière, 麦酒.",
    "<b>Sweet</b>",
]
OF_ACTIONS = [*OF_CALLS, "Close your eyes."]
OF_OBSERVATIONS = ["What a guest sees.", "Including you."]
OF_CONFIGS = ["How the evening runs.", "Until closing time."]


def missing(comments, shown):
    text = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
    assert "licence" not in text
    return [each for each in comments if each not in text]


@pytest.fixture(scope="module")
def tavern(tmp_path_factory):
    return shutil.copytree(TAVERN, tmp_path_factory.mktemp("tavern") / "project")


@pytest.fixture
def http(tavern, tmp_path):
    with TestClient(create_app(project=tavern, store=tmp_path / "trials.db")) as client:
        yield client


@pytest.fixture
def model_server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with Scripted() as server:
        server.script = ['{"nap": {}}']
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_step_apis_schemas(http):
    schemas = http.get("/schema").json()
    assert missing(OF_ACTIONS, schemas["action"]) == []
    assert missing(OF_OBSERVATIONS, schemas["observation"]) == []
    assert missing(OF_CONFIGS, schemas["reset"]) == []
    assert schemas["action"]["description"] == (
        "What a guest does.\n\n- call or nap: One thing at a time.\n\n"
        "Give at most one of: call, nap."
    )
    assert schemas["action"]["properties"]["call"]["properties"]["drink"] == {
        "type": "string",
        "enum": ["DRINK_UNSPECIFIED", "ALE", "MEAD"],
        "description": "What to pour.\n\nOn tap,\nall evening.\n\n"
        '- ALE: Bière, 麦酒.\n- MEAD: <b>Sweet</b> "#/$defs/honey"',
    }


def test_openapi_and_its_page(http):
    everything = [*OF_ACTIONS, *OF_OBSERVATIONS, *OF_CONFIGS, "#/$defs/honey"]
    assert missing(everything, http.get("/openapi.json").json()) == []
    assert missing(map(escape, everything), http.get("/docs").text) == []


def test_the_routes_of_seats_and_scenarios(http):
    link = http.post("/api/trials", json={"open_seats": ["ana"]}).json()["seats"]["ana"]
    seat = http.get(f"/api/seats/{link.rpartition('/')[2]}").json()
    scenario = http.get("/api/scenarios/default").json()
    assert missing(OF_ACTIONS, seat["action_form"]) == []
    for view in ("schema", "form"):
        assert missing(OF_CONFIGS, scenario[f"config_{view}"]) == []


def test_mcp_tools(http):
    reply = http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).json()
    call, nap, _reset = reply["result"]["tools"]
    assert missing(OF_CALLS, call) == []
    assert call["description"].startswith("Costs a coin.")
    assert nap["description"].startswith("Close your eyes.")


def test_trl_docstrings_keep_their_sections(tavern):
    factory = as_trl_environment(project=tavern, record=False)
    try:
        call, nap = (inspect.getdoc(getattr(factory(), name)) for name in ("call", "nap"))
    finally:
        factory.close()
    assert missing(OF_CALLS, call) == [] and "Close your eyes." in nap
    assert re.findall(r"(?i)(args|returns|choices):", call) == ["Args", "Returns"]
    assert re.findall(r"\n +(\w+):", call) == ["drink", "mugs"]


def check_request(body):
    system = body["messages"][0]["content"]
    assert missing([*OF_ACTIONS, *OF_OBSERVATIONS], system) == []
    assert missing(OF_ACTIONS, body["response_format"]) == []
    assert json.loads(system.splitlines()[-1])["title"] == "tavern.Deed"


async def test_a_language_models_prompt_and_schema(tavern, model_server):
    async with trialyard.Orchestrator(tavern, record=False) as orchestrator:
        await (await orchestrator.start(actors={"ana": "model"}))
    check_request(model_server.requests[0].body)


@pytest.mark.process
def test_a_language_model_in_a_worker(tavern, model_server):
    arguments = ("--actor", "ana=model", "--workers", 2, "--trials", 2, "--no-record")
    assert command("run", *arguments, cwd=tavern).returncode == 0
    check_request(model_server.requests[0].body)


@pytest.mark.process
def test_a_language_model_in_a_service(tavern, model_server):
    with served("serve", "model", "--port", 0, cwd=tavern) as service:
        done = command("run", "--actor", f"ana=model@{service.url}", "--no-record", cwd=tavern)
    assert done.returncode == 0, done.stderr
    check_request(model_server.requests[0].body)


@pytest.mark.process
def test_the_terminal_shows_comments_as_text(tmp_path):
    project = shutil.copytree(TAVERN, tmp_path / "project")
    proto = project / "proto/tavern.proto"
    proto.write_text(proto.read_text().replace("Costs a coin.", "Costs a coin.\x1b[2J"))
    done = command("run", "--actor", "ana=human", "--no-record", cwd=project, input="\n\ny\n")
    assert missing(OF_ACTIONS, done.stdout) == []
    assert "# call: Costs a coin.\\x1b[2J\n" in done.stdout and "\x1b" not in done.stdout
    assert "  1) ALE  # Bière, 麦酒.\n" in done.stdout


@pytest.mark.process
def test_an_edited_comment_shows_and_does_not_stop_a_resume(tmp_path):
    project = shutil.copytree(TAVERN, tmp_path / "project")
    assert command("run", "--trials", 1, cwd=project).returncode == 0
    proto = project / "proto/tavern.proto"
    proto.write_text(proto.read_text().replace("Costs a coin.", "On the house."))
    resumed = command("run", "--resume", "--trials", 2, cwd=project)
    assert resumed.returncode == 0, resumed.stderr
    assert "On the house." in (project / ".trialyard/generated/comments.json").read_text()
