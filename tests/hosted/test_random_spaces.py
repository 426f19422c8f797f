"""Every value of a random space is the same hosted as direct, by every way of playing it."""

from copy import deepcopy
from functools import partial

import numpy as np
import pytest
from fastapi.testclient import TestClient
from gymnasium.spaces import Dict
from gymnasium.vector import SyncVectorEnv
from pettingzoo.utils import parallel_to_aec

import trialyard
from random_spaces import DIARY, STEPS, Sampler, Samplers, typed
from trialyard._spaces.gym.spaces import own_model
from trialyard._spaces.json_form import to_json
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.validation import conform
from trialyard.adapters import as_gymnasium, as_pettingzoo, as_trl_environment, as_vector_env
from trialyard.records import Store
from trialyard.web import create_app

ONE, TWO = "gymnasium:random_spaces:Sampler", "pettingzoo:random_spaces:Samplers"
OPTIONS = {"start": (1, (2.5, np.float32(3))), 4: {(0, 1): np.int8([1])}, "tags": [{5}, None]}

each_space = pytest.mark.parametrize("number", range(25))


def with_diary(play):
    DIARY.clear()
    return typed([play(), list(DIARY)])


def actions_for(number, custom=False):
    space = Sampler(number, custom).action_space
    space.seed(number)
    return [space.sample() for _ in range(STEPS)]


def episode(env, actions, options=None):
    return [env.reset(seed=1, options=options), *map(env.step, actions)]


def restored(space, value):
    return typed(conform(own_model(space), value))


def assert_as_direct(number, rows):
    """Rows of a record have plain forms, which convert back through the spaces."""
    env = Sampler(number)
    seen, info = env.reset(seed=1)
    assert len(rows) == STEPS
    for row in rows:
        assert restored(env.observation_space, row.observation) == typed(seen)
        seen, reward, _, _, info = env.step(conform(own_model(env.action_space), row.action))
        assert restored(env.observation_space, row.next_observation) == typed(seen)
        assert (row.reward, typed(row.info)) == (reward, typed(plain(info)))


@each_space
def test_run_and_its_record(number):
    actions = actions_for(number)
    script = trialyard.policy(lambda seen, session: actions[session.get_tick_id()])
    DIARY.clear()
    [result] = trialyard.run(
        ONE, args={"number": number}, actors={"agent": script}, seed=1, store="s"
    )
    assert (result.error, typed(DIARY)) == (None, typed([None, *actions]))
    with Store("s") as store:
        assert_as_direct(number, list(store.trial(result.id).transitions("agent")))


@each_space
@pytest.mark.parametrize("custom", [False, True])
def test_random_keeps_to_the_mask(number, custom):
    DIARY.clear()
    args = {"number": number, "custom": custom}
    results = trialyard.run(ONE, args=args, trials=3, seed=0, record=False)
    assert [(each.error, each.returns) for each in results] == [(None, {"agent": STEPS})] * 3
    space = Sampler(**args).action_space
    assert all(action in space for action in DIARY if action is not None)


@each_space
def test_as_gymnasium(number):
    direct, actions = Sampler(number, custom=True), actions_for(number, custom=True)
    with as_gymnasium(ONE, args={"number": number, "custom": True}, record=False) as env:
        assert env.observation_space == direct.observation_space
        assert env.action_space == direct.action_space
        ours = with_diary(partial(episode, env, actions, OPTIONS))
    assert ours == with_diary(partial(episode, direct, actions, OPTIONS))


@each_space
def test_a_wrappers_record_replays_with_the_same_types(number):
    with as_gymnasium(ONE, args={"number": number}, store="s") as env:
        DIARY.clear()
        episode(env, actions_for(number), OPTIONS)
    given = typed(DIARY)
    with Store("s") as store:
        assert_as_direct(number, list(store.trial(env.trial_id).transitions("agent")))
    DIARY.clear()
    [fork] = trialyard.run(parent=env.trial_id, at=STEPS - 1, store="s", actors={"agent": "random"})
    assert (fork.error, fork.warnings) == (None, [])
    assert typed(DIARY[:STEPS])[1] == given[1][:STEPS]


@each_space
def test_as_vector_env(number):
    def play(envs):
        envs.action_space.seed(0)
        results = [deepcopy(envs.reset(seed=1, options=OPTIONS))]
        results += [deepcopy(envs.step(envs.action_space.sample())) for _ in range(STEPS)]
        envs.close()
        return typed(results), sorted(map(repr, DIARY))

    DIARY.clear()
    theirs = play(SyncVectorEnv([partial(Sampler, number, True)] * 2))
    DIARY.clear()
    assert (
        play(as_vector_env(ONE, 2, args={"number": number, "custom": True}, record=False)) == theirs
    )


@each_space
@pytest.mark.parametrize("parallel", [False, True])
def test_as_pettingzoo(number, parallel):
    moves = {"ana": actions_for(number, True), "bo": actions_for(number + 1, True)}

    def at_once(env):
        yield env.reset(seed=1, options=OPTIONS), env.state()
        for step in range(STEPS):
            yield env.step({name: moves[name][step] for name in env.agents}), env.state()

    def in_turns(env):
        env.reset(seed=1, options=OPTIONS)
        for turn, name in enumerate(env.agent_iter()):
            seen, reward, terminated, _, info = env.last()
            yield name, seen, float(reward), terminated, info, env.state()
            env.step(None if terminated else moves[name][turn // 2])

    direct = Samplers(number, custom=True)
    play, direct = (at_once, direct) if parallel else (in_turns, parallel_to_aec(direct))
    args = {"number": number, "custom": True}
    env = as_pettingzoo(TWO, parallel=parallel, args=args, record=False)
    ours = with_diary(lambda: list(play(env)))
    env.close()
    assert ours == with_diary(lambda: list(play(direct)))
    assert env.state_space == direct.state_space


def masked_actions(number):
    """The step API and TRL refuse a move that the choices rule out."""
    env = Sampler(number)
    env.action_space.seed(0)
    results, actions = [env.reset(seed=1)], []
    for _ in range(STEPS):
        actions.append(env.action_space.sample(env.mask))
        results.append(env.step(actions[-1]))
    return env, actions, results


@each_space
def test_the_step_api(number):
    env, actions, results = masked_actions(number)
    DIARY.clear()
    with TestClient(create_app(ONE, args={"number": number}, record=False)) as client:
        wrapped = "value" in client.get("/schema").json()["action"].get("required", ())
        replies = [client.post("/reset", json={"seed": 1}).json()]
        for action in map(to_json, map(plain, actions)):
            body = action if isinstance(action, dict) else {"value": action}
            assert wrapped or body is action
            replies.append(client.post("/step", json={"action": body}).json())
    assert typed(DIARY[1:]) == typed(actions), replies
    for reply, (seen, *_, info) in zip(replies, results, strict=True):
        shown = reply["observation"] if isinstance(seen, dict) else reply["observation"]["value"]
        assert restored(env.observation_space, shown) == typed(seen)
        assert reply["info"] == to_json(plain(info))


@each_space
def test_as_trl_environment(number):
    direct, actions, _ = masked_actions(number)
    DIARY.clear()
    factory = as_trl_environment(ONE, args={"number": number}, record=False)
    env = factory()
    env.reset(seed=1)
    for action in map(to_json, map(plain, actions)):
        env.act(**action) if isinstance(direct.action_space, Dict) else env.act(action)
    factory.close()
    assert (typed(DIARY[1:]), env.get_reward()) == (typed(actions), STEPS)
