import asyncio
import json
import shutil
import subprocess

import pytest

import trialyard
from processes import served, started

LATE = {"actors.bo.optional": True, "actors.bo.response_timeout": 0.01}
TRIALS = {
    "finished": {},
    "truncated": {"max_ticks": 3},
    "dismissal": {"settings": {"environment.config.dismiss_at": 1}},
    "moving on": {"settings": {"environment.config.hurry_at": 2}},
    "environment raised": {"settings": {"environment.config.crash_at": 2}},
    "actor raised": {"actors": {"bo": "fragile"}},
    "no action": {"actors": {"bo": "silent"}, "settings": LATE | {"actors.bo.config": None}},
    "default action": {
        "actors": {"bo": "silent"},
        "settings": LATE | {"actors.bo.default_action": 9},
    },
    "never began": {
        "actors": {"bo": "cogment://client"},
        "settings": {"actors.bo.initial_connection_timeout": 0.01},
    },
}


@pytest.mark.parametrize("kind", TRIALS)
def test_an_unchanged_environment_matches(play, verify, store, kind):
    result = play(**TRIALS[kind])
    assert verify(result.id[:8]) is None
    with trialyard.records.open(store) as records:
        assert verify(records.trial(result.id)) is None
        assert records.count() == 1


@pytest.mark.parametrize(
    ("change", "field", "recorded", "present"),
    [
        ("observation", "observation[ana].total", None, "-1"),
        ("info", "info[ana].damp", "False", "True"),
        ("choices", "choices[ana].number[1]", "2", "3"),
        ("acting", "acting", "'all'", "['ana']"),
        ("reward", "rewards[0].value", None, "0.5"),
        ("message", "messages[0].payload", "0", "1"),
        ("state", "state.barrels", "2", "3"),
        ("dismissal", "dismissals[0]", "nothing", None),
        ("end", "end", "False", "True"),
        ("crash", "error", "nothing", "RuntimeError: the cellar is flooded"),
    ],
)
def test_the_first_difference_is_named(play, verify, monkeypatch, change, field, recorded, present):
    result = play()
    monkeypatch.setenv("CHANGE", change)
    found = verify(result)
    assert (found.tick, found.field) == (2, field)
    assert recorded in (None, found.recorded)
    assert present in (None, found.present)


def test_a_crash_that_is_gone_is_a_difference(play, verify, monkeypatch):
    result = play(**TRIALS["environment raised"])
    monkeypatch.setenv("CHANGE", "mended")
    assert str(verify(result)) == (
        "At tick 2, error differs: recorded RuntimeError: the cellar is flooded, now nothing."
    )


@pytest.mark.parametrize("hard", [False, True])
async def test_a_stopped_trial_matches(cellar, store, verify, hard):
    started = asyncio.Event()

    @trialyard.policy
    async def stopper(observation):
        await started.wait()
        if observation["tick"] == 2:
            trial.stop(hard=hard)
        return 1

    async with trialyard.Orchestrator(cellar, store=store) as yard:
        trial = await yard.start(seed=1, actors={"bo": stopper})
        started.set()
        result = await trial
    assert (result.outcome, result.ticks) == ("stopped", 2 if hard else 3)
    assert verify(result.id) is None


@pytest.mark.process
def test_an_interrupted_trial_matches(cellar, store, verify):
    words = ["run", "--store", store, "--set", "environment.config.ticks=0"]
    with started(*words, cwd=cellar) as process:
        while process.poll() is None and ticks_so_far(store) < 3:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
    with trialyard.records.open(store) as records:
        (record,) = records.trials()
        assert record.outcome == "interrupted"
        assert verify(record) is None


def ticks_so_far(store):
    if not store.exists():
        return 0
    with trialyard.records.open(store) as records:
        return sum(each.ticks for each in records.trials())


@pytest.mark.process
def test_a_remote_environment_is_verified_here(cellar, play, verify):
    with served("serve", "--port", 0, cwd=cellar) as service:
        result = play(environment=f"cellar@{service.url}", actors={"bo": f"@{service.url}"})
    assert result.outcome == "finished"
    assert verify(result) is None
    assert play(parent=result, at=2).outcome == "finished"


@pytest.mark.process
def test_a_seed_that_could_not_travel_is_explained(cellar, play, verify):
    with served("serve", "--port", 0, "--protocol", "cogment", cwd=cellar) as service:
        steady, lucky = (
            play(
                environment=f"plain@{service.url}",
                max_ticks=2,
                settings={"environment.config.dice": dice},
            )
            for dice in (False, True)
        )
    assert verify(steady) is None
    assert "Cogment's protocol, which cannot carry the seed" in str(verify(lucky))


def test_the_exit_status_tells_the_verdict(cellar, play, cli, tmp_path):
    trial = play().id
    assert cli("replay", trial, "--verify").returncode == 0

    differs = cli("replay", trial, "--verify", "--json", env={"CHANGE": "state"})
    assert differs.returncode == 1
    found = json.loads(differs.stdout)["difference"]
    assert (found["tick"], found["field"], found["present"]) == (2, "state.barrels", "3")

    lost = cli("replay", trial, "--verify", cwd=tmp_path)
    assert (lost.returncode, "cogment.yaml" in lost.stderr) == (2, True)

    copy = shutil.copytree(cellar, tmp_path / "copy")
    spec = copy / "cogment.yaml"
    spec.write_text(spec.read_text().replace("cellar: ", "vault: ").replace("cellar}", "vault}"))
    renamed = cli("replay", trial, "--verify", cwd=copy)
    assert (renamed.returncode, 'implementation "cellar"' in renamed.stderr) == (2, True)


def test_a_trial_is_printed_without_its_project(play, cli, tmp_path):
    result = play(max_ticks=2, actors={"bo": "constant"})
    text = cli("replay", result.id[:8], cwd=tmp_path).stdout
    for part in ("Tick 0\n", 'ana sees {"tick": 0', "bo does 1000", "Tick 2\n", "bo is truncated"):
        assert part in text
    document = json.loads(cli("replay", result.id, "--json", cwd=tmp_path).stdout)
    assert document["history"] == [tick.to_json() for tick in result.history()]
