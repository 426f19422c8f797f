"""Secret arguments reach their participant, and nothing that is kept or shown."""

import json
import re
import shutil
import zlib
from functools import partial
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import processes
import trialyard
import trialyard.records
from trialyard._base.secrets.arguments import SECRET_ENDINGS, SECRET_NAMES
from trialyard.adapters import as_gymnasium
from trialyard.web import create_app

GATE = "gymnasium:strongroom_code:Gate"
LEAK = re.compile("SECRET-|U0VDUkVU")


def checksum(args, options=None):
    return zlib.crc32(json.dumps([args, options or {}], sort_keys=True).encode())


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets") / "strongroom"
    return shutil.copytree(Path(__file__).parent / "strongroom", folder)


@pytest.fixture
def places(project, tmp_path):
    """The project and a store, which must hold no secret when the test ends."""
    yield {"project": project, "store": tmp_path / "trials.db"}
    for file in tmp_path.glob("trials.db*"):
        assert not LEAK.search(file.read_bytes().decode("latin-1"))
    if (tmp_path / "trials.db").exists():
        with trialyard.records.open(tmp_path / "trials.db") as store:
            for record in store.trials():
                assert not LEAK.search(repr([record, record.parameters, *record.history()]))


@pytest.fixture
def run(places):
    return partial(trialyard.run, **places)


@pytest.fixture
def verify(places):
    return partial(trialyard.records.verify, **places)


@pytest.fixture
def recorded(places):
    def recorded(trial):
        with trialyard.records.open(places["store"]) as store:
            return store.trial(trial).parameters["environment"]

    return recorded


@pytest.fixture
def unlisted(project):
    """A project of the same code that holds no secret."""
    (project / "unlisted.yaml").write_text("scenarios: {}")
    return project / "unlisted.yaml"


def test_every_documented_name_is_masked_and_no_other(run, recorded):
    page = (Path(__file__).parents[2] / "docs/reference/deployment.md").read_text()
    assert all(f"`{name}`" in page for name in (*SECRET_NAMES, *SECRET_ENDINGS))
    names = [
        *SECRET_NAMES,
        *SECRET_ENDINGS,
        "HF_TOKEN",
        "openaiApiKey",
        "OpenAIAPIKey",
        "X-Api-Key",
    ]
    others = {"max_tokens": 5, "eos_token": "end", "key": "C", "secret": 7, "use_auth_token": True}
    args = dict.fromkeys(names, "SECRET-any") | {"db_password": 918273645} | others
    [result] = run(GATE, args=args)
    assert result.returns == {"agent": checksum(args)}
    assert recorded(result.id)["args"] == dict.fromkeys(args, "***") | others


@pytest.mark.parametrize("scenario", ["gate", "typed"])
def test_the_project_gives_them_again(run, verify, recorded, scenario):
    [result] = run(scenario)
    assert result.error is None and "***" in str(recorded(result.id)["config"])
    assert verify(result.id) is None
    [fork] = run(parent=result.id)
    kept, new = run(scenario, resume=True, trials=2)
    assert kept.id == result.id and fork.returns == new.returns == result.returns


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ({"args": {"size": 1, "api_key": "SECRET-1"}}, "args.api_key"),
        ({"args": {"hub": {"credentials": {"pin": "SECRET-1"}}}}, "args.hub.credentials.pin"),
        ({"settings": {"environment": {"args": {"token": "SECRET-1"}}}}, "args.token"),
        ({"settings": {"environment.config": {"token": "SECRET-1", "a": 1}}}, "config.token"),
        ({"args": {"all": [{"password": "SECRET-1"}]}}, "args.all.0.password"),
    ],
)
def test_the_caller_gives_them_again_or_is_refused_by_name(run, verify, unlisted, given, path):
    run, verify = partial(run, project=unlisted), partial(verify, project=unlisted)
    [result] = run(GATE, **given)
    fork, resume = partial(run, parent=result.id), partial(run, resume=True, trials=2)
    for again in partial(verify, result.id), partial(verify, result), fork, resume:
        with pytest.raises(trialyard.UsageError, match=f"environment.{path} holds a secret"):
            again()
    for secret in {"settings": {f"environment.{path}": "SECRET-1"}}, given:
        assert verify(result.id, **secret) is None
        assert fork(**secret)[0].returns == result.returns
        assert [each.returns for each in resume(**secret)] == [result.returns] * 2


def test_a_mask_never_reaches_an_environment(run, unlisted):
    [result] = run(GATE, args={"url": "https://ana:SECRET-1@localhost"}, project=unlisted)
    with pytest.raises(trialyard.UsageError, match="--arg url=VALUE"):
        run(parent=result.id, project=unlisted)
    with pytest.raises(trialyard.UsageError, match="--arg hf_token=VALUE"):
        run(GATE, args={"hf_token": "***"}, project=unlisted)


@pytest.mark.parametrize("login", ["ana:SECRET-ä", "zoë:SECRET-€/1", "SECRET-🔑"])
def test_a_login_outside_ascii(run, recorded, unlisted, login):
    args = {"url": f"https://{login}@localhost"}
    [result] = run(GATE, args=args, project=unlisted)
    assert recorded(result.id)["args"] == {"url": "https://***@localhost"}
    resumed = run(resume=True, trials=2, args=args, project=unlisted)
    assert [each.returns for each in resumed] == [{"agent": checksum(args)}] * 2


@pytest.mark.parametrize("holder", ["args", "config"])
def test_a_login_in_a_key(run, verify, recorded, project, unlisted, holder):
    given = {"mirrors": {"https://ana:SECRET-1@localhost": 2, "https://localhost": 1}}
    settings = {f"environment.{holder}": given}
    [result] = run(GATE, settings=settings, project=unlisted)
    assert recorded(result.id)[holder] == {
        "mirrors": {"https://***@localhost": 2, "https://localhost": 1}
    }
    with pytest.raises(trialyard.UsageError, match=f"environment.{holder}.mirrors holds a secret"):
        verify(result.id, project=unlisted)
    assert verify(result.id, settings=settings, project=unlisted) is None
    resumed = run(resume=True, trials=2, settings=settings, project=unlisted)
    assert [each.returns for each in resumed] == [result.returns] * 2

    listing = project / f"mirrors-in-{holder}.yaml"
    environment = {"implementation": GATE, holder: given}
    listing.write_text(json.dumps({"trial_params": {"environment": environment}}))
    [listed] = run(project=listing)
    assert listed.returns == result.returns and verify(listed.id, project=listing) is None


def test_one_that_looks_like_a_number_keeps_its_digits(run, verify, project):
    written = "{password: 00123456, api_key: 1234e567, hf_token: 918273645, size: 007}"
    given = {"password": "00123456", "api_key": "1234e567", "hf_token": 918273645, "size": 7}
    listing = project / "digits.yaml"
    listing.write_text(
        f"trial_params:\n environment: {{implementation: '{GATE}', args: {written}, "
        f"config: {written}}}"
    )
    [result] = run(project=listing)
    assert result.returns == {"agent": checksum(given, given)}
    assert verify(result.id, project=listing) is None


def test_an_entrant_and_a_function_keep_theirs_out(places):
    async def draw(session):
        assert session.config.password == "SECRET-env"
        session.start([("*", 0)])
        async for event in session.all_events():
            if event.actions:
                session.end([("*", 0)])

    league = trialyard.tournament(
        environment=draw,
        seats=["ana", "bo"],
        entrants=[trialyard.Entrant(name, "random", {"api_key": "SECRET-1"}) for name in "ab"],
        settings={"environment.config.password": "SECRET-env"},
        games=1,
        store=places["store"],
    )
    assert [each.error for each in league.trials] == [None, None]


@pytest.mark.parametrize(
    "where",
    [
        {},
        pytest.param({"workers": 1}, marks=pytest.mark.process),
        pytest.param({"settings": {"environment.isolation": "process"}}, marks=pytest.mark.process),
    ],
)
def test_errors_and_logs_hide_them(run, caplog, request, where):
    args = {"hf_token": f"SECRET-\\{request.node.name}"}
    with pytest.raises(trialyard.UsageError, match="Cannot build") as refused:
        run(GATE, args=args | {"fail": True}, **where)
    config = {"environment.config": {"fail": True, "password": f"SECRET-2{request.node.name}"}}
    [result] = run(GATE, args=args, **where | {"settings": where.get("settings", {}) | config})
    assert "'password': '***'" in result.error.message
    assert not LEAK.search(f"{refused.value!r} {result!r} {result.error!r} {caplog.text}")


def test_a_wrappers_reset_options(places, recorded):
    with as_gymnasium(GATE, **places) as env:
        env.reset(options={"api_key": "SECRET-option"})
        assert env.step(0)[1] == checksum({}, {"api_key": "SECRET-option"})
    with trialyard.records.open(places["store"]) as store:
        [record] = store.trials()
    assert recorded(record.id)["config"] == {"api_key": "***"}


@pytest.mark.parametrize("scenario", ["gate", "typed"])
def test_web_routes_take_them_and_show_none(places, scenario):
    with TestClient(create_app(scenario, **places)) as client:
        shown = client.get(f"/api/scenarios/{scenario}")
        started = client.post("/api/trials", json={"config": shown.json()["config"]})
        reset = client.post("/reset", json={"api_key": "SECRET-reset"})
        routes = ["/api/trials", f"/api/trials/{started.json()['id']}", "/schema", "/openapi.json"]
        for answer in shown, started, reset, *map(client.get, routes):
            assert answer.is_success and not LEAK.search(answer.text)


@pytest.mark.process
def test_the_command_line(places, unlisted):
    def cli(*words):
        done = processes.trialyard(*words, "--store", places["store"], "--project", unlisted)
        assert not LEAK.search(done.stdout + done.stderr)
        return done

    config = "environment.config={password: SECRET-set, note: 'no', size: 2}"
    first = cli("run", GATE, "--arg", "hf_token=SECRET-arg", "--set", config, "--json")
    [trial] = json.loads(first.stdout)["trials"]
    given = "--arg", "hf_token=SECRET-arg", "--set", "environment.config.password=SECRET-set"
    for words in (
        ("replay", trial["id"], "--verify"),
        ("run", "--from", trial["id"]),
        ("run", "--resume", "--trials", 2),
    ):
        refused = cli(*words)
        assert refused.returncode == 2 and "--arg hf_token=VALUE" in refused.stderr
        assert "--set environment.config.password=VALUE" in refused.stderr
        assert cli(*words, *given).returncode == 0
    failed = cli("run", GATE, *given, "--set", "environment.config.fail=true", "--no-record")
    assert "hf_token=***" in failed.stderr


def test_a_mask_in_any_task_is_filled_in_or_refused(run):
    [usual] = run("typed")
    listed = {"accounts": [{"user": "ana", "password": "***"}]}
    first, other, later = run("typed", tasks=[listed, {"api_key": "SECRET-other"}, listed])
    assert first.returns == later.returns == usual.returns != other.returns
    with pytest.raises(trialyard.UsageError, match=r"tasks\[1\]: .*accounts.1.password holds"):
        run("typed", tasks=[listed, {"accounts": [{}, {"password": "***"}]}])
