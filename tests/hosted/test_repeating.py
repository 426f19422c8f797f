"""`check` and `replay --verify` on environments that do not repeat: causes, cures and `ignore`."""

import json
import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import trialyard
from processes import trialyard as command
from trialyard.records import verify

NEW, PROCESS = {"environment.reuse": False}, {"environment.isolation": "process"}
DICE, TIMED = "gymnasium:drifters:Dice", "gymnasium:drifters:timed"
NORMALIZED = "gymnasium:drifters:normalized"
# The scenario, its source of rolls, the causes and the cure.
CASES = {
    "NormalizeObservation": (NORMALIZED, None, ["reused_instance"], NEW),
    "random": (DICE, "random", ["global_generator"], PROCESS),
    "numpy.random": (DICE, "numpy", ["global_generator"], PROCESS),
    "constructor": (DICE, "constructor", ["global_generator"], PROCESS),
    "class attribute": (DICE, "class", ["process_state"], NEW | PROCESS),
}


@pytest.fixture
def cli(other_processes, empty_folder):
    (empty_folder / "drifters.py").symlink_to(Path(__file__).with_name("drifters.py"))
    return lambda *words: command(*words, cwd=empty_folder)


def last_of_three(scenario, source=None, **options):
    args = source and {"source": source}
    return trialyard.run(scenario, args=args, trials=3, parallel=1, seed=1, **options)[-1]


def flags_of(diagnosis):
    settings = [f"--set={path}={value}" for path, value in diagnosis["settings"].items()]
    return settings + [f"--ignore={path}" for path in diagnosis["ignore"]]


@pytest.mark.parametrize("case", CASES)
def test_check_names_the_cause_and_a_cure_that_works(cli, case):
    scenario, source, causes, cure = CASES[case]
    words = ["check", scenario, *([f"--arg=source={source}"] if source else [])]
    done = cli(*words, "--json")
    (verdict,) = json.loads(done.stdout)["scenarios"]
    assert (done.returncode, verdict["status"]) == (1, "differs")
    assert (verdict["diagnosis"]["causes"], verdict["diagnosis"]["settings"]) == (causes, cure)
    assert cli(*words, *flags_of(verdict["diagnosis"])).returncode == 0


@pytest.mark.parametrize("case", ["NormalizeObservation", "numpy.random"])
def test_a_record_made_with_the_cure_verifies(cli, case):
    scenario, source, causes, cure = CASES[case]
    done = cli("replay", last_of_three(scenario, source).id, "--verify", "--json")
    found = json.loads(done.stdout)["diagnosis"]
    assert (done.returncode, found["causes"], found["settings"]) == (1, causes, cure)
    assert verify(last_of_three(scenario, source, settings=found["settings"])) is None


def test_three_causes_at_once_are_told_apart(cli):
    words = "check", "gymnasium:drifters:everything"
    found = json.loads(cli(*words, "--json").stdout)["scenarios"][0]["diagnosis"]
    assert found["causes"] == ["reused_instance", "global_generator", "other"]
    assert (found["settings"], found["ignore"]) == (NEW | PROCESS, ["info.episode.t"])
    assert "`random`" in found["text"]
    assert "numpy" not in found["text"]
    assert cli(*words, *flags_of(found)).returncode == 0


def test_state_that_only_another_seed_shows_is_found():
    assert "`reuse: false`" in verify(last_of_three(DICE, "first seed")).note


@pytest.mark.process
def test_seeding_a_global_generator_in_reset_is_no_protection_from_other_trials():
    @trialyard.policy
    def neighbour(observation):
        return int(np.random.random() < 2)

    found = verify(last_of_three(DICE, "reseeded", actors={"agent": neighbour}))
    assert "`numpy.random`" in found.note
    assert "Cure: `isolation: process`" in found.note


@pytest.mark.process
def test_a_cure_that_cannot_be_used_is_not_given_as_one(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("OnlyHere-v0", "drifters:Dice")
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    note = verify(last_of_three("gymnasium:OnlyHere-v0", "random")).note
    assert "`random`" in note
    assert "does not work here" in note
    assert "Cure:" not in note


@pytest.mark.process
def test_a_generator_of_its_own_is_blamed_on_neither():
    note = verify(last_of_three(DICE, "unseeded")).note
    assert note.startswith("Neither")
    assert "Cure" not in note


@pytest.mark.parametrize("source", ["own", "idle draw", "first seed"])
def test_changed_code_is_not_blamed_on_what_leaves_that_field_alone(cli, monkeypatch, source):
    (result,) = trialyard.run(DICE, args={"source": source}, seed=1)
    monkeypatch.setenv("PAY", "2")
    found = verify(result)
    assert (found.field, found.note) == ("rewards[0].value", "")


def test_a_projects_own_code_is_told_to_use_its_session():
    async def dice(session):
        session.start([("*", random.random())])
        async for _ in session.all_events():
            session.end([("*", 0)])

    (result,) = trialyard.run(environment=dice, actors={"ana": trialyard.policy(lambda _: 0)})
    random.seed(7)
    random.random()
    expected = random.random()
    random.seed(7)
    note = verify(result, environment=dice).note
    assert "`random`" in note
    assert "No setting cures that: draw from session.rng" in note
    assert random.random() == expected  # only the replay itself has drawn


@pytest.mark.parametrize(
    "path",
    ["info.episode.t", "info[agent].episode.t", "info[*].episode.t", "info.episode", "info"],
)
def test_a_clock_can_be_left_out(path):
    result = last_of_three(TIMED)
    assert verify(result, ignore=path) is None


def test_only_what_is_named_is_left_out(monkeypatch):
    result = last_of_three(DICE)
    monkeypatch.setenv("PAY", "2")
    assert verify(result, ignore=["rewards.value"]) is None
    assert verify(result, ignore=["rewards[0].to", "observation"]).field == "rewards[0].value"
    for path in ("reward", "rewards[1]", "rewards.val", "observation[ana]"):
        with pytest.warns(UserWarning, match="matches no field"):
            assert verify(result, ignore=[path]).field == "rewards[0].value"


def test_a_dismissed_agents_last_info_goes_by_the_same_path():
    clock = iter(range(1000))

    async def relay(session):
        session.start([("*", 0)])
        async for event in session.all_events():
            if event.actions and session.get_tick_id() == 0:
                session.dismiss("ana", 1, info={"t": next(clock)})
                session.produce_observations([("bo", 1)])
            elif event.actions:
                session.end([("bo", 2)])

    idle = trialyard.policy(lambda _: 0)
    (result,) = trialyard.run(environment=relay, actors={"ana": idle, "bo": idle})
    assert verify(result, environment=relay).field == "dismissals[0].info.t"
    for path in ("info.t", "info[ana].t", "dismissals[0].info.t"):
        assert verify(result, environment=relay, ignore=path) is None


@pytest.mark.parametrize("path", ["", ".t", 3, "end", "error"])
def test_a_path_that_cannot_be_ignored_is_refused(path):
    with pytest.raises(trialyard.UsageError, match="ignore"):
        verify(last_of_three(DICE), ignore=[path])


@pytest.mark.parametrize("verb", ["check", "replay"])
def test_both_commands_explain_a_clock_and_tell_of_a_path_that_matches_nothing(cli, verb):
    words = [verb, TIMED] if verb == "check" else [verb, last_of_three(TIMED).id, "--verify"]
    done = cli(*words)
    assert done.returncode == 1
    assert "Neither" in done.stdout
    assert "--ignore info.episode.t" in done.stdout

    done = cli(*words, "--ignore", "info.episode.t", "--ignore", "info.episod.r", "--json")
    assert (done.returncode, json.loads(done.stdout)["unmatched"]) == (0, ["info.episod.r"])
    assert '"info.episod.r" matches no field' in done.stderr


def test_a_path_that_lies_beyond_the_first_difference_draws_no_warning(cli):
    scenario = "gymnasium:drifters:timed_and_normalized"
    for words in (["check", scenario], ["replay", last_of_three(scenario).id, "--verify"]):
        done = cli(*words, "--ignore=info.episode.t")
        assert (done.returncode, done.stderr) == (1, "")


def test_check_takes_an_adapter_with_no_project(cli, empty_folder):
    done = cli("check", "gymnasium:CartPole-v1")
    assert (done.returncode, "the same twice" in done.stdout) == (0, True)
    assert cli("check", "pettingzoo:classic/tictactoe-v3").returncode == 0
    assert not (empty_folder / ".trialyard").exists()
    for words in (["gymnasium:Nothing-v0"], ["gymnasium:CartPole-v1", "--set=environment.reuse=2"]):
        done = cli("check", *words)
        assert (done.returncode, "Traceback" in done.stderr) == (2, False)


def test_ignore_needs_verify(cli):
    done = cli("replay", last_of_three(DICE).id, "--ignore=info")
    assert (done.returncode, "--verify" in done.stderr) == (2, True)
