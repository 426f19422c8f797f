"""`as_vector_env(seats=)`: a row for each held seat of each trial."""

import numpy as np
import pettingzoo
import pytest

from trialyard import UsageError
from trialyard.adapters import as_vector_env
from trialyard.records import Store
from vector_records import dice, everything

RELAY = "pettingzoo:guests:Relay"
TICTACTOE = "pettingzoo:classic/tictactoe-v3"
PLAYERS = ["player_1", "player_2"]

each_path = pytest.mark.parametrize(
    "settings", [{}, {"tick_interval": "manual"}], ids=["lockstep", "separate"]
)


@pytest.fixture
def cues(make, tmp_path):
    (tmp_path / "cogment.yaml").write_text(
        """
actor_classes:
  - {name: guesser, observation: {space: {discrete: 4}}, action: {space: {discrete: 4}}}
implementations:
  environments: {cues: "vector_games:Cues"}
trial_params:
  environment: {implementation: cues}
  actors:
    - {name: ana, actor_class: guesser, implementation: random}
    - {name: bob, actor_class: guesser, implementation: random}
    - {name: cy, actor_class: guesser, implementation: random}
"""
    )
    return lambda count, **more: make(as_vector_env, "default", count, **more)


@each_path
def test_rows_go_trial_by_trial_in_the_order_of_seats(cues, settings):
    envs = cues(2, seats=["cy", "ana"], settings=settings)
    assert (envs.num_envs, envs.action_space.shape) == (4, (4,))
    seen, infos = envs.reset(seed=0)
    np.testing.assert_equal((seen, infos["waiting"]), ([2, 0, 3, 1], [False] * 4))
    assert envs.step(np.array([3, 0, 1, 2]))[1].tolist() == [1, 0, 0, 1]
    first, same, second, also = envs.trial_ids
    assert first == same != second == also


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_trainer_with_shared_parameters_learns_and_its_returns_are_recorded(cues, mode):
    envs = cues(8, seats=["ana", "bob", "cy"], autoreset_mode=mode, store="s")
    rng, weights, returns = np.random.default_rng(0), np.zeros((4, 4)), {}
    seen, infos = envs.reset(seed=0)
    for _ in range(40):
        actions = (weights[seen] + rng.gumbel(size=(24, 4))).argmax(axis=1)
        ids, before, played = envs.trial_ids, seen, ~infos["waiting"]
        seen, rewards, _, _, infos = envs.step(actions)
        np.add.at(weights, (before[played], actions[played]), rewards[played] - 0.5)
        for trial, by_seat in zip(ids[::3], rewards.reshape(8, 3), strict=True):
            returns[trial] = returns.get(trial, 0) + by_seat
    envs.close()
    assert weights.argmax(axis=1).tolist() == [1, 2, 3, 0]
    with Store("s") as store:
        for trial, paid in returns.items():
            assert list(store.trial(trial).returns.values()) == paid.tolist()


@each_path
def test_a_seat_that_is_late_or_has_left_waits_and_all_end_together(make, settings):
    envs = make(as_vector_env, RELAY, 1, seats=["coach", "runner_0", "runner_1"], settings=settings)
    assert envs.reset(seed=0)[1]["waiting"].tolist() == [0, 0, 1]
    steps = [envs.step(np.zeros(3, int)) for _ in range(5)]
    seen, rewards, terminated, truncated, infos = zip(*steps, strict=True)
    np.testing.assert_equal(seen, ([1, 1, 0], [2, 2, 2], [3, 2, 3], [4, 2, 4], [0, 0, 0]))
    np.testing.assert_equal(rewards, ([1, 1, 0], [1, 5, 0], [1, 0, 1], [1, 0, 1], [0, 0, 0]))
    np.testing.assert_equal(terminated, ([0] * 3, [0] * 3, [0] * 3, [1] * 3, [0] * 3))
    assert not np.any(truncated)
    waiting = [each["waiting"].tolist() for each in infos]
    assert waiting == [[0, 0, 1], [0, 1, 0], [0, 1, 0], [1, 1, 1], [0, 0, 1]]


@each_path
def test_a_game_of_turns_plays_as_in_pettingzoo(make, settings):
    envs = make(as_vector_env, TICTACTOE, 1, seats=PLAYERS, settings=settings)
    (game := pettingzoo.make("aec", "classic/tictactoe-v3")).reset(seed=0)
    seen, infos = envs.reset(seed=0)
    for turn, square in enumerate([0, 3, 1, 4, 2]):
        row = turn % 2
        assert infos["waiting"].tolist() == [row == 1, row == 0]
        np.testing.assert_equal({key: each[row] for key, each in seen.items()}, game.last()[0])
        game.step(square)
        seen, rewards, terminated, _, infos = envs.step(np.where(infos["waiting"], -7, square))
        assert rewards.tolist() == list(game.rewards.values())
    np.testing.assert_equal((rewards, terminated), ([1, -1], [True, True]))


def earned(result, seat):
    total = 0
    for tick in everything(result)["history"]:
        total += sum(each.value for each in tick["rewards"] if each.target == seat)
        if any(each.actor == ["ana", "bob"].index(seat) for each in tick["dismissals"]):
            break
    return total


@pytest.mark.parametrize("seats", [["ana", "bob"], ["bob"]])
def test_a_class_with_turns_and_dismissals_pays_a_row_until_its_seat_leaves(make, seats):
    game = dice(turns=True, dismissals=True, reset_rewards=True)
    envs, returns, paid = make(as_vector_env, "default", 4, seats=seats, store="s", **game), {}, 0
    envs.reset(seed=0)
    for _ in range(60):
        _, rewards, terminated, truncated, _ = envs.step(np.ones(envs.num_envs, int))
        paid, over = paid + rewards, terminated | truncated
        for row in over.nonzero()[0]:
            returns[envs.trial_ids[row], seats[row % len(seats)]], paid[row] = paid[row], 0
    envs.close()
    assert len(returns) > 10
    with Store("s") as store:
        recorded = {(trial, seat): earned(store.trial(trial), seat) for trial, seat in returns}
    assert returns == pytest.approx(recorded)


def test_seeds_and_resets_are_for_whole_trials(cues):
    envs = cues(2, seats=["ana", "bob"])
    with pytest.raises(UsageError, match="one for each trial"):
        envs.reset(seed=[0, 1, 2, 3])
    envs.reset(seed=[0, 2])
    with pytest.raises(UsageError, match="reset together"):
        envs.reset(options={"reset_mask": np.array([True, False, False, False])})
    mask = np.array([False, False, True, True])
    assert envs.reset(seed=[None, 1], options={"reset_mask": mask})[0].tolist() == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"seats": ["ana", "ana"]}, "each once"),
        ({"seats": {"ana", "bob"}}, "order of the rows"),
        ({"seats": "ana"}, "a list"),
        ({"seats": []}, "a list"),
        ({"seats": ["anna"]}, "ana"),
        ({"seats": ["ana"], "seat": "bob"}, "not both"),
    ],
)
def test_seats_that_make_no_rows_are_refused(cues, keywords, message):
    with pytest.raises(UsageError, match=message):
        cues(2, **keywords)
