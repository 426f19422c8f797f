"""These call the environments as TRL does. scripts/train_trl.py runs the trainer itself."""

import inspect
import re
from typing import Literal, get_type_hints

import pytest

from trialyard import UsageError, records
from trialyard.adapters import TrialFailed, as_trl_environment

NO_DATASET = {"prompt": [{"role": "user", "content": ""}]}


def tools(env):
    functions = inspect.getmembers(type(env), inspect.isfunction)
    public = {name for name, _ in functions if not name.startswith("_")}
    assert {"reset", "get_reward"} <= public
    return {name: getattr(env, name) for name in public - {"reset", "get_reward"}}


@pytest.mark.parametrize(
    ("scenario", "hints"),
    [
        ("rps", {"act": {"move": Literal["MOVE_UNSPECIFIED", "ROCK", "PAPER", "SCISSORS"]}}),
        ("gymnasium:Pendulum-v1", {"act": {"action": list[float]}}),
        ("openenv:stock_guests:Tools", {"add": {"a": int, "b": int}}),
        (
            "rps/review_style",
            {
                "read_neighbour": {"read_neighbour": str, "comment": str},
                "flag_line": {"flag_line": int, "comment": str},
                "verdict": {
                    "verdict": Literal["VERDICT_UNSPECIFIED", "APPROVE", "REQUEST_CHANGES"],
                    "comment": str,
                },
            },
        ),
    ],
)
def test_tools_are_typed_and_documented(make, scenario, hints):
    found = tools(make(as_trl_environment, scenario)())
    assert found.keys() == hints.keys()
    for name, tool in found.items():
        assert get_type_hints(tool) == {**hints[name], "return": str}
        documented = re.findall(r"^    (\w+): \S", inspect.getdoc(tool), re.MULTILINE)
        assert documented == list(inspect.signature(tool).parameters) == list(hints[name])


def test_each_kind_of_a_oneof_is_a_tool(make):
    env = make(as_trl_environment, "saloon/everything")()
    env.reset()
    assert tools(env).keys() == {"say", "go", "rest"}
    shown = env.go(x=1.5, from_="here")
    assert "1.5" in shown
    assert "here" in shown


def test_an_episode_is_played_in_text(make):
    env = make(as_trl_environment, "saloon")()
    first = env.reset(**NO_DATASET, stones=5, answer="unused")
    assert first.startswith("stones: 5")
    assert "[1, 2, 3]" in first
    with pytest.raises(UsageError, match="must be one of 1, 2, 3"):
        env.act(stones=4)
    assert "Reward: 0.25" in env.act(stones=1)
    assert "over" in env.act(stones=3)
    assert "over" in env.act(stones=99)
    assert (env.get_reward(), env.done) == (1.25, True)


def test_a_hosted_tool_is_called(make):
    env = make(as_trl_environment, "openenv:stock_guests:Tools")()
    env.reset(**NO_DATASET)
    assert "42" in env.add(a=40, b=2)


def test_the_rollouts_of_a_group_share_a_task(make):
    factory = make(as_trl_environment, "saloon", num_generations=2)
    envs = [factory() for _ in range(4)]
    batches = [[env.reset(**NO_DATASET) for env in envs[:size]] for size in (4, 2, 4)]
    firsts = [text for batch in batches for text in batch]
    assert firsts[::2] == firsts[1::2]
    assert len(set(firsts)) == 5


def test_rows_tell_tasks_apart_and_a_seed_column_decides(make):
    factory = make(as_trl_environment, "saloon")
    one, same, other = (factory().reset(prompt=words) for words in ("Win.", "Win.", "Lose."))
    assert one == same != other
    assert one.startswith("\n\n")
    assert '"seed": 0' in factory().reset(seed=0)


def test_a_failed_trial_has_no_reward(make):
    env = make(as_trl_environment, "saloon")()
    env.reset(explode=True)
    with pytest.raises(TrialFailed):
        env.act(stones=1)
    assert env.get_reward() is None
    env.reset()
    assert env.get_reward() == 0


def test_abandoned_episodes_are_stopped(make, tmp_path):
    factory = make(as_trl_environment, "saloon", store=tmp_path / "trials.db")
    env, dropped = factory(), factory()
    dropped.reset()
    env.reset()
    abandoned = {dropped.trial_id, env.trial_id}
    del dropped
    env.reset()
    factory.close()
    with records.open(tmp_path / "trials.db") as store:
        trials = list(store.trials())
    assert [trial.outcome for trial in trials] == ["stopped"] * 3
    assert {trial.id for trial in trials if "the environment" not in trial.reason} == abandoned
