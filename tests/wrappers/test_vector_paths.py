"""`as_vector_env` gives the same in lockstep as on separate trials, and as `SyncVectorEnv`."""

from contextlib import closing
from copy import deepcopy
from functools import partial
from random import Random

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo import ParallelEnv

import trialyard
from gym_ids import TAXI
from processes import served
from random_spaces import typed
from trialyard._spaces.type_notes import notes_in
from trialyard._wrappers.vector.lockstep_copies import LockstepCopies
from trialyard.adapters import TrialFailed, as_vector_env
from trialyard.records import Store, verify
from vector_records import PROJECT, dice, everything

SEPARATE = {"tick_interval": "manual"}
"""No vector takes a pace, and to a caller who asks for each tick this one makes no difference."""

each_mode = pytest.mark.parametrize("mode", list(AutoresetMode), ids=lambda mode: mode.name)


@trialyard.policy(vector=True)
def lowest_move(observations, batch):
    return batch.masks.argmax(axis=1)


def hosted(scenario, **keywords):
    return {"scenario": scenario, **keywords}


TICTACTOE = "pettingzoo:classic/tictactoe-v3"
GAMES = {
    "cartpole": hosted("gymnasium:CartPole-v1"),
    "limit": hosted("gymnasium:Pendulum-v1", max_ticks=7),
    "masks in info": hosted(f"gymnasium:{TAXI}", max_ticks=9),
    "tuples": hosted("gymnasium:Blackjack-v1"),
    "second to move": hosted(TICTACTOE, seat="player_2"),
    "against a policy": hosted(TICTACTOE, actors={"player_2": lowest_move}, max_ticks=6),
    "both players": hosted(TICTACTOE, seats=["player_2", "player_1"]),
    "arrives late": hosted("pettingzoo:guests:Relay", seat="runner_1"),
    "never comes": hosted("pettingzoo:guests:Relay", seat="runner_2"),
    "relay": hosted("pettingzoo:guests:Relay", seats=["coach", "runner_0", "runner_1", "runner_2"]),
    "class": dice(info=True, masks=True, reset_rewards=True, early_ends=True, odds=5),
    "class of dicts": dice("steered", masks=True) | {"max_ticks": 4},
    "class of messages": dice("typed", masks=True, info="text") | {"seat": "bob"},
    "undeclared class": dice("plain") | {"action_bounds": {"": (0, 3)}},
    "class for all": dice(dismissals=True, masks=True, info=True) | {"seats": ["ana", "bob"]},
}


@pytest.fixture
def both(make):
    def made(count, mode, scenario=None, settings=None, **keywords):
        keywords = {"record": "store" in keywords, "autoreset_mode": mode, **keywords}
        pair = [
            as_vector_env(scenario, count, settings=(settings or {}) | more, **keywords)
            for more in ({}, SEPARATE)
        ]
        opened.extend(pair)
        assert [isinstance(each._copies, LockstepCopies) for each in pair] == [True, False]
        return pair

    opened = []
    yield made
    for envs in opened:
        envs.close()


def legal(envs, seen, infos):
    actions = envs.action_space.sample()
    masks = infos.get("action_mask")
    if isinstance(actions, np.ndarray) and masks is not None and masks.ndim == 2:
        turned = (masks * (1 + (np.arange(masks.shape[1]) + actions[:, None]) % 3)).argmax(axis=1)
        return turned.astype(actions.dtype)
    return actions


def play(envs, steps=25, as_list=False, trials=None):
    """Every result, from the same actions and with a reset of some copies halfway."""
    envs.action_space.seed(0)
    results = [envs.reset(seed=3)]
    seen, infos = results[0]
    for number in range(steps):
        if trials is not None:
            trials.update(dict.fromkeys(envs.trial_ids))
        actions = legal(envs, seen, infos)
        results.append(envs.step(actions.tolist() if as_list else actions))
        seen, _, terminated, truncated, infos = results[-1]
        mask = np.zeros(envs.num_envs, bool)
        if envs.autoreset_mode is AutoresetMode.DISABLED:
            mask = terminated | truncated
        if number == steps // 2:
            mask[: envs.num_envs // 3] = True
        if mask.any():
            results.append(envs.reset(options={"reset_mask": mask}))
            if "action_mask" in infos and "action_mask" in results[-1][1]:
                infos = deepcopy(infos)
                infos["action_mask"][mask] = results[-1][1]["action_mask"][mask]
            else:
                infos = results[-1][1] | infos
    return results


def in_order(result):
    return *result[:-1], dict(sorted(result[-1].items()))


def recorded(result):
    """All of a trial. Separate ones may have notes on types, and actions on a tick that is cut."""
    whole = everything(result)
    for tick in whole["history"]:
        tick["actions"] = [each and each.removeprefix(notes_in(each)) for each in tick["actions"]]
    if result.outcome == "stopped":
        whole["history"][-1] = whole["history"][-1]["observations"]
    return whole


def assert_same(ours, theirs):
    for number, pair in enumerate(zip(ours, theirs, strict=True)):
        assert typed(in_order(pair[0])) == typed(in_order(pair[1])), f"result {number}"


@each_mode
@pytest.mark.parametrize("game", GAMES)
def test_both_paths_give_the_same_results(both, game, mode):
    assert_same(*map(play, both(3, mode, **GAMES[game])))


@pytest.mark.parametrize("game", ["cartpole", "class", "both players"])
def test_a_list_of_actions_does_too(both, game):
    assert_same(*(play(envs, as_list=True) for envs in both(3, "next_step", **GAMES[game])))


@pytest.mark.parametrize("game", GAMES)
def test_both_paths_leave_the_same_records(both, game):
    records = []
    for envs in both(3, "next_step", store="s", **GAMES[game]):
        play(envs, steps=14, trials=(trials := {}))
        envs.close()
        with Store("s") as store:
            results = [store.trial(each) for each in trials]
            records.append(list(map(recorded, results)))
        if not records[1:]:
            project = GAMES[game].get("project")
            assert {verify(each.id, store="s", project=project) for each in results} == {None}
    assert records[0] == records[1]


@pytest.mark.process
@pytest.mark.parametrize(
    ("game", "mode"),
    [
        ("cartpole", "next_step"),
        ("masks in info", "same_step"),
        ("against a policy", "disabled"),
        ("class", "next_step"),
        ("class of messages", "same_step"),
        ("relay", "next_step"),
    ],
)
def test_workers_change_nothing(make, game, mode):
    keywords, results = GAMES[game] | {"num_envs": 3, "autoreset_mode": mode, "record": False}, []
    for workers in (2, None):
        envs = as_vector_env(workers=workers, **keywords)
        results.append(play(envs))
        envs.close()
    assert_same(*results)


class SeedsAsOurs(gymnasium.Wrapper):
    """Gives each episode a seed, from the stream that the last given one began."""

    def reset(self, *, seed=None, options=None):
        if seed is None:
            seed = self.stream.getrandbits(31)
        else:
            self.stream = Random(seed)
        return self.env.reset(seed=seed, options=options)


@each_mode
@pytest.mark.parametrize("name", ["CartPole-v1", TAXI, "Blackjack-v1", "Pendulum-v1"])
def test_it_gives_what_gymnasiums_own_does(make, name, mode):
    build = partial(gymnasium.make, name, max_episode_steps=12)
    theirs = SyncVectorEnv([lambda: SeedsAsOurs(build())] * 3, autoreset_mode=mode)
    args = {"max_episode_steps": 12}
    ours = make(as_vector_env, f"gymnasium:{name}", 3, autoreset_mode=mode, args=args)
    assert_same(play(ours, 40), play(theirs, 40))


def test_a_class_with_turns_gets_an_instance_for_each_copy(both):
    pair = both(3, "next_step", store="s", **dice(turns=True, masks=True))
    trials = {}
    assert_same(*(play(envs, trials=trials) for envs in pair))
    for envs in pair:
        trials |= dict.fromkeys(envs.trial_ids)
        envs.close()
    with Store("s") as store:
        assert {each.id for each in store.trials()} == set(trials)


def test_options_for_a_class_last_one_episode(both):
    results = []
    for envs in both(2, "same_step", **dice(length=5, odds=1_000)):
        envs.reset(seed=0)
        results.append([envs.reset(seed=0, options={"length": 2})])
        results[-1] += [envs.step(np.zeros(2, int)) for _ in range(7)]
    assert_same(*results)
    assert [each[3].all() for each in results[0][1:]] == [0, 1, 0, 0, 0, 0, 1]


class Painter(gymnasium.Env):
    """Paints over its one large picture and its info, and spoils the action that it was given."""

    observation_space = gymnasium.spaces.Box(0, 99, (64, 64), np.float32)
    action_space = gymnasium.spaces.Box(1, 2, (1,), np.float32)

    def __init__(self):
        self.canvas = np.zeros((64, 64), np.float32)
        self.info = {"canvas": self.canvas, "strokes": []}

    def reset(self, seed=None, options=None):
        self.canvas[:], self.info["strokes"][:] = seed % 5, []
        return self.canvas, self.info

    def step(self, action):
        self.canvas += action
        self.info["strokes"].append(action.item())
        action[:] = 0
        return self.canvas, 1.0, self.canvas[0, 0] > 6, False, self.info


def arrays_in(value):
    if isinstance(value, dict | tuple | list) or getattr(value, "dtype", None) == np.dtype(object):
        for part in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(part)
    elif isinstance(value, np.ndarray):
        yield value


def assert_shares_nothing(envs, untouched):
    """Results stay as they were, and writing over them or the actions changes no later one."""
    envs.action_space.seed(0)
    results, copies = [envs.reset(seed=3)], []
    untouched.reset(seed=3)
    for _ in range(12):
        actions = legal(envs, results[-1][0], results[-1][-1])
        for array in arrays_in(results[-1]):
            array[...] = 1
        copies.append(deepcopy(results[-1]))
        given = deepcopy(actions)
        results.append(envs.step(given))
        np.testing.assert_equal(given, actions)
        assert_same(results[-1:], [untouched.step(actions)])
    assert_same(results[:-1], copies)


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
@pytest.mark.parametrize("game", [*GAMES, "painter"])
def test_results_share_no_arrays_with_later_steps(both, game, mode):
    assert_shares_nothing(*both(3, mode, **GAMES.get(game, {"environment": Painter})))


@pytest.mark.process
def test_nor_with_the_memory_of_workers(make):
    keywords = {"environment": Painter, "autoreset_mode": "same_step", "record": False}
    with (
        closing(as_vector_env(None, 3, workers=2, **keywords)) as envs,
        closing(as_vector_env(None, 3, **keywords)) as untouched,
    ):
        assert_shares_nothing(envs, untouched)


class Gallery(ParallelEnv):
    """Shows both agents a large picture of a number, and pays ana whatever bob plays."""

    possible_agents = ("bob", "ana")

    def observation_space(self, agent):
        return Painter.observation_space

    def action_space(self, agent):
        return gymnasium.spaces.Discrete(9)

    def reset(self, seed=None, options=None):
        self.agents, self.number = ["ana", "bob"], seed % 5
        return self.pictures(), {"ana": {}, "bob": {}}

    def pictures(self):
        return dict.fromkeys(self.agents, np.full((64, 64), self.number, np.float32))

    def step(self, actions):
        self.number += 1
        seen, ends = self.pictures(), dict.fromkeys(self.agents, self.number > 6)
        self.agents = [] if self.number > 6 else self.agents
        return seen, {"ana": actions["bob"], "bob": 0}, ends, dict.fromkeys(ends, False), {}


@trialyard.policy(vector=True)
def read_the_picture(observations):
    return observations[:, 0, 0].astype(int)


@pytest.mark.process
@pytest.mark.parametrize("workers", [1, 2])
def test_a_reset_in_a_worker_spoils_no_picture_that_a_policy_has_yet_to_see(make, workers):
    keywords = {"environment": Gallery, "seat": "ana", "actors": {"bob": read_the_picture}}
    with closing(as_vector_env(None, 4, workers=workers, record=False, **keywords)) as envs:
        seen, _ = envs.reset(seed=0)
        is_over = np.zeros(4, bool)
        for _ in range(12):
            expected = np.where(is_over, 0, seen[:, 0, 0])
            seen, rewards, is_over, _, _ = envs.step(np.zeros(4, int))
            assert rewards.tolist() == expected.tolist()


@pytest.fixture(scope="module")
def service(other_processes):
    with served("serve", "--port", 0, cwd=PROJECT) as server:
        yield server.url


def behind(url, game, who):
    settings = deepcopy(game["settings"])
    if who != "bob":
        settings["environment.endpoint"] = url
    if who != "environment":
        settings["actors"][1]["endpoint"] = url
    return game | {"settings": settings}


@pytest.mark.parametrize("who", ["environment", "bob", "both"])
@pytest.mark.parametrize("game", ["class", "class of messages", "turns"])
def test_participants_behind_serve_change_nothing(make, service, game, who):
    local = GAMES.get(game, dice(turns="later", masks=True)) | {"seat": "ana"}
    pair = [
        make(as_vector_env, "default", 3, **each) for each in (behind(service, local, who), local)
    ]
    assert_same(*map(play, pair))
    assert isinstance(pair[0]._copies, LockstepCopies) == (game != "turns")


@pytest.mark.process
@pytest.mark.parametrize("who", ["environment", "bob"])
def test_a_service_that_is_lost_fails_the_step(make, who):
    with served("serve", "--port", 0, cwd=PROJECT) as server:
        envs = make(as_vector_env, "default", 3, **behind(server.url, dice(odds=1_000), who))
        envs.reset(seed=0)
        envs.step([0, 0, 0])
        server.process.kill()
        server.process.wait()
        with pytest.raises(TrialFailed) as raised:
            envs.step([0, 0, 0])
    failure = raised.value.failure
    assert (failure.participant, failure.kind, failure.tick) == (who[:3], "connection", 1)
    assert "was lost" in failure.message  # and not waited for
