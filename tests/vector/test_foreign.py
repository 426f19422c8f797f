"""Other libraries' vectors: their trials are the episodes that a direct loop would see."""

from functools import partial
from itertools import islice
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector import SyncVectorEnv, VectorWrapper

import foreign_vectors
import trialyard
from foreign_vectors import Duck, Pool, Walk, bare, in_processes, sized, three, wrapped
from processes import served
from trialyard.records import Store

MODES = ["NextStep", "SameStep", "Disabled"]
KINDS = [(make, mode) for make in (bare, wrapped) for mode in MODES]
KINDS += [(Duck, "NextStep"), (Duck, "SameStep")]
SEED = 40
TESTS = Path(foreign_vectors.__file__).parent


legal_by_sight = {"agent": trialyard.policy(lambda seen: (seen.sum(axis=1) + 1) % 3, vector=True)}


def last_legal(start=0):
    @trialyard.policy(vector=True)
    def choose(observations, batch):
        return start + 2 - batch.masks[:, ::-1].argmax(axis=1)

    return {"agent": choose}


def episodes_of(seed, start=0, most=None, **game):
    """Those of one instance, played directly, each as a list of what its steps showed."""
    env = Walk(start=start, **game)
    while True:
        (seen, _), seed, steps, is_over = env.reset(seed=seed), None, [], False
        while not is_over and len(steps) != most:
            action = start + int(np.flatnonzero(env.mask)[-1])
            following, reward, terminated, truncated, info = env.step(action)
            is_over = terminated or truncated
            truncated |= not is_over and len(steps) + 1 == most
            steps.append(listed([seen, action, reward, following, terminated, truncated, info]))
            seen = following
        yield steps


def listed(value):
    if isinstance(value, dict):
        return {key: listed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(listed, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


FIELDS = ("observation", "action", "reward", "next_observation", "terminated", "truncated", "info")


def steps_of(result):
    return [[listed(getattr(each, name)) for name in FIELDS] for each in result.transitions()]


def assert_each_row_in_order(played, rows, width=None):
    """No episode is changed, left out or played twice."""
    rows = [([step[:width] for step in episode] for episode in row) for row in rows]
    due = [next(row) for row in rows]
    for steps in played:
        row = due.index([step[:width] for step in steps])
        due[row] = next(rows[row])


def run(make, trials=30, vector=4, **keywords):
    keywords = {"actors": last_legal(keywords.get("args", {}).get("start", 0))} | keywords
    return trialyard.run(environment=make, vector=vector, trials=trials, seed=SEED, **keywords)


@pytest.mark.parametrize("game", [{}, {"nested": True}, {"start": 5}], ids=str)
@pytest.mark.parametrize(("make", "mode"), KINDS)
def test_trials_are_the_episodes_of_each_row(make, mode, game):
    results = run(make, args={"mode": mode, **game})
    assert [each.seed for each in results] == list(range(SEED, SEED + 30))
    rows = [episodes_of(SEED + row, **game) for row in range(4)]
    assert_each_row_in_order(map(steps_of, results), rows)


@pytest.mark.parametrize("mode", MODES)
def test_a_vector_of_processes(mode, other_processes, monkeypatch):
    monkeypatch.syspath_prepend(TESTS)
    results = run(in_processes, 12, 2, args={"mode": mode})
    assert_each_row_in_order(map(steps_of, results), [episodes_of(SEED), episodes_of(SEED + 1)])


def test_behind_serve(other_processes):
    name = "gymnasium:vector:foreign_vectors:wrapped"
    with served("serve", name, "--port", 0, cwd=TESTS) as server:
        results = run(f"{name}@{server.url}")
    assert_each_row_in_order(map(steps_of, results), [episodes_of(SEED + row) for row in range(4)])
    assert "seeds itself" in results[0].warnings[0]


@pytest.mark.parametrize("vector", [None, 4])
def test_last_observations_may_come_as_one_array(vector):
    class Stacked(VectorWrapper):
        def step(self, actions):
            seen, *outcome, info = self.env.step(actions)
            if "final_obs" in info:
                last = [np.zeros(2, int) if each is None else each for each in info["final_obs"]]
                info["final_obs"] = np.array(last)
            return seen, *outcome, info

    results = run(lambda n: Stacked(bare(n, "SameStep")), 4, vector, actors=legal_by_sight)
    for result in results:
        assert steps_of(result)[-1][3] == next(episodes_of(result.seed))[-1][3]


def test_rows_with_no_trial_get_actions_inside_the_space():
    class Strict(Walk):
        def __init__(self):
            super().__init__()
            parts = {"force": Box(1, 2, (2,)), "gear": Discrete(2, start=3)}
            self.action_space = Dict(parts)

        def step(self, action):
            assert action in self.action_space
            return np.zeros(2, int), 1, self.np_random.random() < 0.3, False, {}

        def reset(self, **keywords):
            return super().reset(**keywords)[0], {}

    results = run(lambda n: VectorWrapper(SyncVectorEnv([Strict] * n)), 10, actors={})
    assert {each.outcome for each in results} == {"finished"}


def test_a_pool_is_seeded_as_it_is_built():
    rows = [episodes_of(SEED + row) for row in range(4)]
    assert_each_row_in_order(map(steps_of, run(Pool)), rows, width=6)
    for result in run(Pool, 3, None):
        assert_each_row_in_order([steps_of(result)], [episodes_of(result.seed)], width=6)


def test_cartpole_s_own_vector_plays_as_in_a_direct_loop():
    env = gymnasium.make_vec("CartPole-v1", 8, max_episode_steps=45)
    seen, expected, playing = env.reset(seed=3)[0], [], {}
    waiting = np.zeros(8, bool)
    for _ in range(300):
        actions = (seen[:, 2] > 0).astype(int)
        following, *outcome, _ = env.step(actions)
        for row in np.flatnonzero(~waiting):
            if row not in playing:
                expected.append(playing.setdefault(row, []))
            reward, *flags = (each[row].item() for each in outcome)
            playing[row].append(
                listed([seen[row], actions[row], reward, following[row], *flags, {}])
            )
            if any(flags):
                del playing[row]
        seen, waiting = following, outcome[1] | outcome[2]
    lean = trialyard.policy(lambda seen: (seen[:, 2] > 0).astype(int), vector=True)
    keywords = {"args": {"max_episode_steps": 45}, "actors": {"agent": lean}, "seed": 3}
    results = trialyard.run("gymnasium:vector:CartPole-v1", vector=8, trials=40, **keywords)
    assert list(map(steps_of, results)) == expected[:40]
    assert {each.outcome for each in results} == {"finished", "truncated"}


@pytest.mark.parametrize("game", [{}, {"nested": True}, {"start": 5}], ids=str)
@pytest.mark.parametrize("mode", MODES)
def test_a_row_has_the_record_of_a_single_environment(mode, game):
    def records(results):
        return [[tick.to_json() for tick in each.history()] for each in results]

    single = records(trialyard.run(environment=Walk, args=game, trials=4, seed=SEED))
    args = {"mode": mode, **game}
    one_row = run(wrapped, 4, None, args=args, actors={})
    assert records(one_row) == single == records(run(wrapped, 4, args=args, actors={}))
    assert not one_row[0].warnings
    assert trialyard.records.verify(one_row[0].id, environment=wrapped) is None


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize(("make", "mode"), KINDS)
def test_random_keeps_to_masks_and_a_run_repeats(make, mode, record):
    first, again = (run(make, args={"mode": mode}, actors={}, record=record) for _ in range(2))
    assert not any(each.error for each in first)
    assert [each.returns for each in first] == [each.returns for each in again]


@pytest.mark.parametrize(
    "named",
    [
        {"scenario": "gymnasium:vector:foreign_vectors:bare"},
        {"scenario": "gymnasium:vector:foreign_vectors:sized"},
        {"scenario": "gymnasium:vector:foreign_vectors:three"},
        {"scenario": "gymnasium:foreign_vectors:bare"},
        {"scenario": "gymnasium:foreign_vectors:bare", "args": {"num_envs": 3}},
        {"scenario": "gymnasium:foreign_vectors:sized"},
        {"scenario": "gymnasium:foreign_vectors:Duck"},
        {"environment": sized},
        {"environment": three},
        {"environment": lambda n: bare(n)},
        {"environment": lambda num_envs=8: bare(num_envs)},
        {"environment": lambda **more: bare(**{"num_envs": 1} | more)},
        {"environment": partial(bare, mode="SameStep")},
    ],
)
def test_each_way_to_name_a_factory(named):
    results = trialyard.run(**named, actors=last_legal(), vector=3, trials=9, seed=SEED)
    assert_each_row_in_order(map(steps_of, results), [episodes_of(SEED + row) for row in range(3)])


def test_a_single_environment_is_given_no_width():
    (result,) = trialyard.run(environment=lambda num_envs=6: Walk(longest=num_envs), seed=SEED)
    assert result.ticks == len(next(episodes_of(SEED))) > 1


def test_args_go_to_make_vec():
    args = {"vector_kwargs": {"autoreset_mode": "SameStep"}, "max_episode_steps": 2}
    results = trialyard.run("gymnasium:vector:Pendulum-v1", args=args, vector=2, trials=5)
    assert [(each.ticks, each.outcome) for each in results] == [(2, "truncated")] * 5


@pytest.mark.parametrize(
    ("keywords", "advice"),
    [
        ({"environment": three}, "has 3 rows, but this vector has 4. Play it with --vector 3"),
        ({"environment": bare, "settings": {"environment.config.tick": 1}}, 'not get "config"'),
        ({"environment": bare, "settings": {"environment.reuse": False}}, 'Remove "reuse"'),
        ({"scenario": "gymnasium:vector:foreign_vectors:Walk"}, 'leave out "vector:"'),
        ({"scenario": "gymnasium:vector:minigrid:MiniGrid-Empty-5x5-v0"}, "more than arrays"),
        ({"scenario": "gymnasium:vector:Nowhere-v1"}, "Nowhere"),
    ],
)
def test_what_cannot_play_is_refused(keywords, advice):
    with pytest.raises(trialyard.UsageError, match=advice):
        trialyard.run(vector=4, **keywords)


def test_a_fixed_width_needs_a_vector():
    (result,) = trialyard.run(environment=three)
    assert "Play it with --vector 3" in result.error.message


def test_each_reset_that_we_make_has_the_config():
    results = run(wrapped, args={"mode": "Disabled"}, settings={"environment.config.tick": 7})
    assert {steps_of(each)[0][0][1] for each in results} == {7}


def test_a_mode_that_is_not_stated_and_not_the_default_is_found_out():
    class Silent(Duck):
        def __init__(self, num_envs):
            super().__init__(num_envs, "SameStep")
            self.step = lambda actions: (*self._inner.step(actions)[:4], {})

    results = trialyard.run(
        environment=Silent, vector=4, trials=30, seed=SEED, actors=legal_by_sight
    )
    assert any("autoreset_mode" in each.error.message for each in results if each.error)


def all_episodes(**game):
    return [each for row in range(4) for each in islice(episodes_of(SEED + row, **game), 60)]


@pytest.mark.parametrize("longest", [6, 10**9])
@pytest.mark.parametrize(("make", "mode"), KINDS)
def test_after_a_limit_the_next_trial_has_an_episode_of_its_own(make, mode, longest):
    played = list(map(steps_of, run(make, args={"mode": mode, "longest": longest}, max_ticks=3)))
    expected = all_episodes(most=3, longest=longest)
    assert all(each in expected and played.count(each) == 1 for each in played)


@pytest.mark.parametrize(("make", "mode"), KINDS)
def test_a_failure_costs_only_its_own_trial(make, mode):
    @trialyard.policy(vector=True)
    def stray(observations, batch):
        return np.where(observations[:, 0] % 4, 2 - batch.masks[:, ::-1].argmax(axis=1), 9)

    results = run(make, args={"mode": mode, "bad_reward": True}, actors={"agent": stray})
    expected, names = all_episodes(), set()
    for result in results:
        names.add(name := int(next(result.history()).observations["agent"][0]))
        assert bool(result.error) == (name % 4 == 0 or name % 3 == 0)
        assert result.error or steps_of(result) in expected
    assert len(names) == 30


def test_the_record_says_that_a_trial_does_not_repeat_alone(tmp_path):
    scenario = "gymnasium:vector:CartPole-v1"
    results = trialyard.run(scenario, vector=2, trials=3, seed=1, store="trials.db")
    with Store("trials.db") as store:
        assert all("seeds itself" in each.warnings[0] for each in (*results, *store.trials()))
    with pytest.raises(trialyard.UsageError, match=r"cannot be verified.*whole run"):
        trialyard.records.verify(results[0].id, store="trials.db")
    with pytest.raises(trialyard.UsageError, match=r"cannot be forked.*whole run"):
        trialyard.run(parent=results[0], store="trials.db")
    assert len(trialyard.run(scenario, resume=True, store="trials.db")) == 3
    with pytest.raises(trialyard.UsageError, match=r"cannot be resumed.*whole run"):
        trialyard.run(scenario, trials=5, resume=True, store="trials.db")


PARTS = ("observations", "actions", "rewards", "next_observations", "terminated", "truncated")


def by_row(rollouts, row):
    seats = [each["agent"] for each in rollouts]
    ticks = [(seat, tick) for seat in seats for tick in np.flatnonzero(seat.acted[:, row])]
    return [[getattr(seat, part)[tick, row].tolist() for part in PARTS] for seat, tick in ticks]


@pytest.mark.parametrize(("ticks", "record"), [(1, False), (7, True)])
@pytest.mark.parametrize(("make", "mode"), KINDS)
def test_in_rollouts_a_new_trial_follows_at_once(make, mode, ticks, record):
    keywords = {"args": {"mode": mode}, "actors": last_legal(), "seed": SEED, "record": record}
    with trialyard.rollouts(environment=make, vector=4, ticks=ticks, **keywords) as stream:
        rollouts = list(islice(stream, 42 // ticks))
    for row in range(4):
        steps = (step[:6] for episode in episodes_of(SEED + row) for step in episode)
        assert by_row(rollouts, row) == list(islice(steps, 42))
    for rollout in rollouts:
        seat = rollout["agent"]
        lengths = seat.next_observations[seat.terminated | seat.truncated][:, 1]
        assert sorted(each.ticks for each in rollout.results) == sorted(lengths)


def test_a_row_that_falls_far_behind_keeps_its_waits():
    def uneven():
        return VectorWrapper(SyncVectorEnv([partial(Walk, 1), partial(Walk, 10**9)]))

    keywords = {"actors": last_legal(), "seed": SEED, "record": False}
    with trialyard.rollouts(environment=uneven, vector=2, ticks=50, **keywords) as stream:
        rollouts = list(islice(stream, 5))
    assert [each["agent"].acted.sum(axis=0).tolist() for each in rollouts[::4]] == [
        [50, 50],
        [25, 50],
    ]
    seat = rollouts[-1]["agent"]
    assert not (seat.rewards + seat.terminated + seat.truncated)[~seat.acted].any()
    played = by_row(rollouts, 0)
    assert played == [each[0][:6] for each in islice(episodes_of(SEED, longest=1), len(played))]
    assert sum(len(each.results) for each in rollouts) == len(played)
