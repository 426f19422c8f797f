"""What a hosted environment keeps of its own: its types, its state and its agents."""

from numbers import Rational
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

import trialyard
from processes import served
from random_spaces import DIARY, STEPS, Ratios, Samplers, typed
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.space import VALUE
from trialyard._store.results import history_of
from trialyard.adapters import TrialFailed, as_gymnasium, as_pettingzoo
from trialyard.records import Store, verify

ONE, TWO = "gymnasium:random_spaces:Sampler", "pettingzoo:random_spaces:Samplers"
RECORD_STATE = {"environment.record_state": True}

here_and_isolated = pytest.mark.parametrize(
    "isolation", ["thread", pytest.param("process", marks=pytest.mark.process)]
)


@here_and_isolated
def test_options_actions_and_info_cross_to_an_instance_and_back(isolation):
    options, action = {(0, 1): {np.int8(2)}, 3: (np.float32(1),)}, (np.int64(1), np.float16([1]))
    settings = {"environment.isolation": isolation}
    with as_gymnasium("gymnasium:guests:Mirror", settings=settings, record=False) as env:
        given = env.reset(options=options)[1]["given"], env.step(action)[4]["given"]
    assert typed(given) == typed((options, action))


@pytest.mark.parametrize("secret", ["SECRET-1", np.int64(918273645), ("SECRET-1", "SECRET-2")])
def test_options_beside_a_secret_keep_their_types_and_the_record_has_no_secret(secret):
    options = {"hub": {"password": secret, "size": (1, np.int8(2))}, 4: (np.float32([5]),)}
    with as_gymnasium(ONE, args={"number": 0}, store="s") as env:
        env.reset(seed=1, options=options)
    with Store("s") as store:
        spec = history_of(store.trial(env.trial_id)).spec
    hidden = [b"SECRET", VALUE.encode(918273645)]
    assert not any(each in spec.environment.config for each in hidden)
    DIARY.clear()
    again = {"environment.config.hub.password": plain(secret)}
    trialyard.run(parent=env.trial_id, settings=again, store="s", actors={"agent": "random"})
    if isinstance(secret, np.int64):  # a secret is as the fork gave it
        options["hub"]["password"] = int(secret)
    assert typed(DIARY[0]) == typed(options)


def test_a_plain_action_that_a_custom_space_lacks_is_reported_once(caplog):
    def play(action):
        script = trialyard.policy(lambda observation: action)
        trialyard.run(environment=Divider, actors={"agent": script}, max_ticks=3, record=False)

    trialyard.run(environment=Divider, max_ticks=3, record=False)
    play(1)
    assert not caplog.records
    play("1/2")
    [record] = caplog.records
    assert 'action of "agent" is not in its space' in record.getMessage()


class Rationals(Ratios):
    def contains(self, x):
        return isinstance(x, Rational)


class Divider(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), Rationals()

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, False, False, {}


@here_and_isolated
def test_the_state_is_there_at_every_step_and_after_the_last(isolation):
    settings = {"environment.isolation": isolation}
    env = as_pettingzoo(TWO, parallel=True, args={"number": 0}, settings=settings, max_ticks=2)
    assert states_of(env) == typed([(np.int64(n), np.float32([n])) for n in range(3)])


def states_of(env):
    env.reset(seed=1)
    states = [env.state()]
    while env.agents:
        env.step({name: env.action_space(name).sample() for name in env.agents})
        states.append(env.state())
    env.close()
    return typed(states)


@pytest.mark.process
def test_a_service_sends_its_state_if_asked():
    tests = Path(__file__).parents[1]
    with served("serve", TWO, "--arg", "number=0", "--port", 0, cwd=tests) as service:
        settings = {"environment.endpoint": service.url}
        keywords = {"parallel": True, "args": {"number": 0}, "record": False}
        env = as_pettingzoo(TWO, settings=settings | RECORD_STATE, **keywords)
        assert states_of(env) == states_of(Samplers(0))
        env = as_pettingzoo(TWO, settings=settings, **keywords)
        with pytest.raises(trialyard.UsageError, match="record_state"):
            states_of(env)
        env.close()


def test_the_state_is_recorded_only_if_asked_for():
    def states(**settings):
        [result] = trialyard.run(TWO, args={"number": 0}, settings=settings, store="s")
        assert verify(result.id, store="s") is None
        with Store("s") as store:
            return typed([tick.state for tick in store.trial(result.id).history()])

    assert states() == typed([None] * (STEPS + 1))
    assert states(**RECORD_STATE) == typed([[n, np.float32([n])] for n in range(STEPS + 1)])


def test_a_state_that_does_not_exist_is_neither_recorded_nor_shown():
    with pytest.raises(trialyard.UsageError, match="no state"):
        trialyard.run("gymnasium:CartPole-v1", settings=RECORD_STATE, record=False)
    [result] = trialyard.run("pettingzoo:classic/tictactoe-v3", settings=RECORD_STATE, record=False)
    assert "no state() to record" in result.error.message
    env = as_pettingzoo("pettingzoo:classic/tictactoe-v3", record=False)
    env.reset()
    with pytest.raises(NotImplementedError):
        env.state()
    env.close()


def test_infos_that_belong_to_no_agent_are_passed_on():
    env = as_pettingzoo("pettingzoo:guests:Relay", parallel=True, record=False)
    assert env.reset()[1]["common"] == {}
    env.close()


class SecondLife(ParallelEnv):
    """Bo ends at step 1, and is back after step 2."""

    possible_agents = ("ana", "bo")

    def observation_space(self, agent):
        return spaces.Discrete(1)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents, self.steps = ["ana", "bo"], 0
        return dict.fromkeys(self.agents, 0), {}

    def step(self, actions):
        self.steps += 1
        here = self.agents + ["bo"] * (self.steps == 2)
        ended = {name: (name, self.steps) == ("bo", 1) for name in here}
        self.agents = [name for name in here if not ended[name]]
        return dict.fromkeys(here, 0), {}, ended, {}, {}


class SecondLifeInTurns(AECEnv):
    """Ana ends with her first move, and is back after Bo's."""

    possible_agents = ("ana", "bo")
    observation_space = action_space = SecondLife.observation_space

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = ["ana", "bo"], "ana"
        self.rewards = self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations, self.infos = dict(self.terminations), {"ana": {}, "bo": {}}

    def observe(self, agent):
        return 0

    def step(self, action):
        if action is None:
            self.agents, self.agent_selection = ["bo"], "bo"
        elif self.agent_selection == "ana":
            self.terminations["ana"] = True
        else:
            self.reset()


@pytest.mark.parametrize(("game", "name"), [(SecondLife, "bo"), (SecondLifeInTurns, "ana")])
def test_an_agent_that_comes_back_is_reported(game, name):
    report = f'"{name}" came back after its end'
    [result] = trialyard.run(environment=game, record=False)
    assert report in result.error.message
    env = as_pettingzoo(environment=game, parallel=True, record=False)
    env.reset()
    with pytest.raises(TrialFailed, match=report):
        for _ in range(2):
            env.step(dict.fromkeys(env.agents, 0))
    env.close()


def test_random_plays_an_array_with_no_elements():
    class Idle(Divider):
        action_space = spaces.Box(0, 1, (0, 3))

    [result] = trialyard.run(environment=Idle, max_ticks=1, record=False)
    assert result.error is None


class Menu(gymnasium.Env):
    """Pays the first of its prices."""

    observation_space = action_space = spaces.Discrete(1)

    def __init__(self, prices):
        self.prices = prices

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, next(iter(self.prices.values())), True, False, {}


def test_a_mapping_in_the_args_keeps_its_order():
    menu = {"environment": Menu, "store": "s"}
    [result] = trialyard.run(args={"prices": {"tea": 2, "ale": 5}}, **menu)
    [fork] = trialyard.run(parent=result, **menu)
    _, resumed = trialyard.run(resume=True, trials=2, **menu)
    assert result.returns == fork.returns == resumed.returns == {"agent": 2}
    assert verify(result.id, **menu) is None


@pytest.mark.parametrize(
    ("path", "value", "said"),
    [
        ("args.prices.cups", [(1, 2)], "a list in place of its tuple"),
        ("args.prices.sizes", {1: 2}, "text in place of its keys"),
        ("args.prices.logo", b"x", "base64 text"),
        ("args.prices.tax", np.ones(2), "a list in place of its array"),
        ("config.goal", (1, 2), "a list in place of its tuple"),
        ("config.map", np.ones(2), None),
        ("args.prices.tip", [np.float32(1), {"a": None}], None),
    ],
)
def test_a_setting_that_loses_its_type_is_reported_once(caplog, path, value, said):
    settings = {"environment.args.prices.tea": 2, f"environment.{path}": value}
    for _ in range(2):
        trialyard.run(environment=Menu, settings=settings, record=False)
    assert [path in each and said in each for each in caplog.messages] == [True] * bool(said)
