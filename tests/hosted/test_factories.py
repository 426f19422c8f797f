"""A class, a factory or a function as `environment=`, with no project."""

import threading
from functools import partial

import gymnasium
import pytest
from fastapi.testclient import TestClient
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec

import trialyard
import trialyard.records
from trialyard.adapters import as_gymnasium, as_pettingzoo, as_trl_environment, as_vector_env
from trialyard.web import create_app


@pytest.fixture(autouse=True)
def outside_any_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Corridor(gymnasium.Env):
    """Earns `prize` at each of `length` steps."""

    observation_space, action_space = Discrete(100), Discrete(2)

    def __init__(self, length=2):
        self.length = length

    def reset(self, seed=None, options=None):
        self.at, self.prize = 0, (options or {}).get("prize", 1)
        return 0, {}

    def step(self, action):
        self.at += 1
        return self.at, self.prize, self.at == self.length, False, {}


class Auction(ParallelEnv):
    metadata, possible_agents, render_mode = {"name": "auction"}, ["ana", "bo"], None
    space = Discrete(5)

    def observation_space(self, agent):
        return self.space

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, 0), {name: {} for name in self.agents}

    def step(self, actions):
        self.agents = []
        each = partial(dict.fromkeys, actions)
        return each(1), dict(actions), each(True), each(False), each({})


class Quiz:
    def __init__(self, length=2):
        self.length = length

    def reset(self, seed=None, episode_id=None, prize=1):
        self.at, self.prize = 0, prize
        return {"at": 0}

    def step(self, action):
        self.at += 1
        return {"at": self.at, "reward": self.prize, "done": self.at == self.length}


def corridor(length):
    return Corridor(length)


async def ask_once(session):
    session.start([("*", "Which?")], choices={"*": {"": [4, 5]}})
    async for event in session.all_events():
        if event.actions:
            for each in event.actions:
                prize = each.action * (session.config or {}).get("prize", 1)
                session.add_reward(
                    prize, 1.0, [session.get_active_actors()[each.actor_index].actor_name]
                )
            session.end([("*", "Done")])


@trialyard.policy
def four(observation):
    return 4


@pytest.mark.parametrize(
    ("environment", "args"),
    [
        (Corridor, {"length": 3}),
        (Quiz, {"length": 3}),
        (corridor, {"length": 3}),
        (lambda length: Corridor(length), {"length": 3}),
        (lambda: gymnasium.wrappers.TimeLimit(Corridor(9), 3), None),
        (lambda length=3: Quiz(length), None),
        (partial(Corridor, 3), None),
        (partial(corridor, length=3), None),
    ],
)
def test_a_class_or_factory_plays_verifies_and_forks(environment, args):
    settings = {"environment.config.prize": 2}
    [result] = trialyard.run(environment=environment, args=args, settings=settings)
    assert (result.error, result.returns) == (None, {"agent": 6})
    assert trialyard.records.verify(result.id, environment=environment) is None
    [fork] = trialyard.run(parent=result.id, at=1, environment=environment)
    assert (fork.returns, fork.warnings) == (result.returns, [])
    with pytest.raises(trialyard.UsageError, match="pass it again as environment="):
        trialyard.records.verify(result.id)


def test_a_class_and_its_adapter_stand_for_each_other():
    adapter = f"gymnasium:{__name__}:Corridor"
    for first, second in (Corridor, adapter), (adapter, Corridor):
        [result] = trialyard.run(environment=first, args={"length": 5})
        assert trialyard.run(parent=result.id, environment=second)[0].ticks == 5


@pytest.mark.parametrize("environment", [Auction, lambda: parallel_to_aec(Auction())])
def test_a_game_brings_its_seats_to_a_tournament(environment):
    nothing = trialyard.Entrant("nothing", trialyard.policy(lambda observation: 0))
    league = trialyard.tournament(environment=environment, entrants=[nothing, four], games=2)
    assert (league.seats, league.wins["four"]["nothing"]) == (("ana", "bo"), 4)


async def test_two_factories_of_one_name_share_no_instance():
    async with trialyard.Orchestrator(record=False) as yard:
        for length in 2, 4:
            trial = await yard.start(environment=partial(Corridor, length))
            assert (await trial).ticks == length


def test_a_run_of_a_class_is_resumed():
    [first] = trialyard.run(environment=Corridor, args={"length": 3})
    with pytest.raises(trialyard.UsageError, match="Corridor"):
        trialyard.run(resume=True, trials=2)
    kept, new = trialyard.run(environment=Corridor, resume=True, trials=2)
    assert (kept.id, new.ticks) == (first.id, 3)


def test_the_wrappers_take_a_class():
    with as_gymnasium(environment=Corridor, args={"length": 1}) as env:
        env.reset(options={"prize": 7})
        assert (env.action_space, env.step(0)[1:3]) == (Discrete(2), (7, True))
    vector = as_vector_env(environment=Corridor, num_envs=2)
    assert vector.reset(seed=0)[0].tolist() == [0, 0]
    vector.close()
    game = as_pettingzoo(environment=Auction, parallel=True)
    game.reset()
    assert game.step({"ana": 1, "bo": 3})[1] == {"ana": 1, "bo": 3}
    game.close()
    assert "at" in as_trl_environment(environment=Quiz, record=False)().reset()


@pytest.mark.parametrize(
    ("keywords", "action", "reward"),
    [
        ({"environment": lambda: Quiz()}, {}, 3),
        ({"environment": ask_once, "actors": {"ana": "random"}}, {"value": 4}, 12),
    ],
)
def test_the_step_api_takes_code(keywords, action, reward):
    app = create_app(settings={"environment.config.prize": 1}, **keywords)
    with TestClient(app) as client, client.websocket_connect("/ws") as socket:
        socket.send_json({"type": "reset", "data": {"prize": 3}})
        socket.receive_json()
        socket.send_json({"type": "step", "data": action})
        assert socket.receive_json()["data"]["reward"] == reward
        assert client.post("/api/trials", json={}).is_success


@pytest.mark.process
@pytest.mark.parametrize(
    "where", [{"workers": 1}, {"settings": {"environment.isolation": "process"}}]
)
def test_a_factory_plays_in_another_process_or_is_refused(where):
    [result] = trialyard.run(environment=lambda: gymnasium.make("CartPole-v1"), seed=1, **where)
    assert result.returns == trialyard.run("gymnasium:CartPole-v1", seed=1)[0].returns
    lock = threading.Lock()
    with pytest.raises(trialyard.UsageError, match="cannot be sent to a"):
        trialyard.run(environment=lambda: lock and Corridor(), **where)


@pytest.mark.parametrize(
    ("environment", "advice"),
    [
        (Corridor(), "pass what builds one"),
        (corridor, "give its arguments as args="),
        (lambda: Corridor, "not an instance"),
        (lambda: None, "has no reset"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (four, "can only be an actor"),
    ],
)
def test_what_is_no_environment_is_refused(environment, advice):
    with pytest.raises(trialyard.UsageError, match=advice):
        trialyard.run(environment=environment)


@pytest.mark.parametrize("environment", [ask_once, lambda s: ask_once(s), partial(ask_once)])
def test_a_function_takes_settings_and_random(environment):
    cast = {"environment": environment, "actors": {"ana": four, "bo": "random"}}
    [result] = trialyard.run(settings={"environment.config.prize": 10}, **cast)
    assert result.returns["ana"] == 40 and result.returns["bo"] in (40, 50)
    assert trialyard.records.verify(result.id, environment=environment) is None
    [fork] = trialyard.run(parent=result.id, environment=environment, actors={"ana": four})
    assert fork.returns == result.returns


def test_a_function_takes_a_default_action():
    broken = trialyard.policy(lambda observation: 1 / 0)
    settings = {"actors.ana.optional": True, "actors.ana.default_action": 5}
    [result] = trialyard.run(environment=ask_once, actors={"ana": broken}, settings=settings)
    assert result.returns == {"ana": 5}


@pytest.mark.parametrize(
    ("keywords", "advice"),
    [
        ({"actors": {"ana": "copycat"}}, "needs a project"),
        ({"actors": {"ana": four}, "args": {"size": 1}}, "is for adapters"),
        ({"actors": {"ana": four}, "settings": {"max_tick": 1}}, "max_ticks"),
        ({}, "name the actors"),
    ],
)
def test_what_a_function_cannot_take_is_refused(keywords, advice):
    with pytest.raises(trialyard.UsageError, match=advice):
        trialyard.run(environment=ask_once, **keywords)


@pytest.mark.process
@pytest.mark.parametrize("workers", [None, 1])
def test_only_a_named_project_lends_its_default_scenario(tmp_path, workers):
    spec = "trial_params: {max_ticks: 2, environment: {implementation: 'gymnasium:Acrobot-v1'}}"
    (tmp_path / "cogment.yaml").write_text(spec)
    factory = partial(gymnasium.make, "CartPole-v1", max_episode_steps=4)
    assert trialyard.run(environment=factory, workers=workers)[0].ticks == 4
    assert trialyard.run(environment=factory, workers=workers, project=".")[0].ticks == 2


@pytest.mark.parametrize("wrap", [lambda env: env, gymnasium.Wrapper])
def test_trials_never_share_the_one_instance_that_a_factory_keeps_giving(wrap):
    only = Corridor(50)
    play = partial(trialyard.run, environment=lambda: wrap(only), trials=2, record=False)
    assert [each.returns for each in play(parallel=1)] == [{"agent": 50}] * 2
    first, second = play(parallel=2)
    assert first.returns == {"agent": 50}
    assert "Have it build a new one at each call" in second.error.message
