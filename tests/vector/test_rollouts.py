"""Rollouts: what lies at each index, and how they follow one another."""

import asyncio
import signal
from contextlib import aclosing
from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import trialyard
from trialyard.records import Store
from vector_games import Count, count
from vector_records import PROJECT, dice


def test_a_row_gets_a_new_trial_on_the_next_tick_and_trials_go_on_between_rollouts():
    with trialyard.rollouts(vector=2, ticks=4, **count()) as rollouts:
        first, second = islice(rollouts, 2)
    ana = first["ana"]
    assert ana.observations[:, 0].tolist() == [[0, 0], [0, 1], [2, 0], [2, 1]]
    assert ana.next_observations[:, 0].tolist() == [[0, 1], [0, 2], [2, 1], [2, 2]]
    assert ana.observations[:, 1].tolist() == [[1, 0], [1, 1], [1, 2], [3, 0]]
    assert np.argwhere(ana.terminated).tolist() == [[1, 0], [2, 1]]
    assert ana.acted.all()
    assert not ana.truncated.any()
    assert ana.rewards.tolist() == ana.actions.tolist() == [[1, 1]] * 4
    assert [(each.seed, each.returns) for each in first.results] == [
        (0, {"ana": 2}),
        (1, {"ana": 3}),
    ]
    assert second["ana"].observations[0].tolist() == [[2, 2], [3, 1]]
    assert next(rollouts, None) is None
    with pytest.raises(KeyError, match='mean "ana"'):
        first["anna"]


@settings(max_examples=15)
@given(st.booleans(), st.booleans(), st.booleans(), st.sampled_from([0, 3]), st.integers(1, 7))
def test_rollouts_hold_what_the_records_hold(turns, dismissals, reset_rewards, max_ticks, ticks):
    game = dice("plain", turns=turns, dismissals=dismissals, reset_rewards=reset_rewards)
    game |= {"record": False, "seed": 0, "max_ticks": max_ticks}
    with trialyard.rollouts(vector=1, ticks=ticks, **game) as stream:
        rollouts = list(islice(stream, 40 // ticks))
    ended = [each for rollout in rollouts for each in rollout.results]
    alone = trialyard.run(trials=len(ended), transitions=True, **game)
    assert [each.returns for each in ended] == [each.returns for each in alone]
    for seat in ("ana", "bob"):

        def column(name, seat=seat):
            return np.concatenate([getattr(each[seat], name)[:, 0] for each in rollouts]).tolist()

        pairs = [(now, then) for each in alone for now, then in pairwise(each.history())]
        count = len(pairs)
        assert column("acted")[:count] == [seat in now.actions for now, _ in pairs]
        assert column("actions")[:count] == [now.actions.get(seat, 0) for now, _ in pairs]
        assert column("rewards")[:count] == [now.rewards[seat] for now, _ in pairs]
        for flag in ("terminated", "truncated"):
            flags = [then.endings.get(seat, {}).get(flag, False) for _, then in pairs]
            assert column(flag)[:count] == flags
        for name, at in (("observations", 0), ("next_observations", 1)):
            for seen, pair in zip(column(name), pairs, strict=False):
                assert (
                    seat not in pair[at].observations
                    or seen == pair[at].observations[seat].tolist()
                )


async def test_each_rollout_has_the_latest_weights_and_the_record_says_which(tmp_path):
    options = {"vector": 2, "ticks": 3, "seed": 0, "actors": {"ana": "fetching"}}
    options["settings"] = {"environment.config.odds": 10**6}
    async with (
        trialyard.Orchestrator(PROJECT, store=tmp_path / "s.db") as yard,
        aclosing(yard.rollouts(**options)) as rollouts,
    ):
        for move in (1, 2):
            await yard.publish("model", {"move": torch.tensor(move)})
            assert ((await anext(rollouts))["ana"].actions == move).all()
    with Store(tmp_path / "s.db") as store:
        trials = list(store.trials())
        assert [(each.outcome, each.ticks) for each in trials] == [("stopped", 6)] * 2
        assert [(each["version"], each["tick"]) for each in trials[0].weights] == [(1, 0), (2, 3)]


def test_a_policy_may_answer_in_pytorch_tensors():
    layer = torch.nn.Linear(2, 1)

    @trialyard.policy(vector=True)
    def network(observations):
        values = layer(torch.as_tensor(observations).float())[:, 0]
        return torch.ones(len(values), dtype=torch.long), {"value": values}

    with trialyard.rollouts(vector=3, ticks=2, **count(ana=network)) as rollouts:
        ana = next(rollouts)["ana"]
    expected = layer(torch.as_tensor(ana.observations).float())[..., 0].detach().numpy()
    assert ana.action_info["value"].dtype == np.float32
    np.testing.assert_allclose(ana.action_info["value"], expected, rtol=1e-5)


def test_a_hosted_environment_gives_rollouts():
    options = {"vector": 4, "ticks": 50, "seed": 0, "record": False}
    with trialyard.rollouts("gymnasium:CartPole-v1", **options) as rollouts:
        rollout = next(rollouts)
    agent = rollout["agent"]
    assert (agent.observations.shape, agent.observations.dtype) == ((50, 4, 4), np.float32)
    assert agent.terminated.sum() == len(rollout.results) > 0
    goes_on = ~agent.terminated[:-1]
    assert (agent.next_observations[:-1][goes_on] == agent.observations[1:][goes_on]).all()
    assert (agent.next_observations[:-1][~goes_on] != agent.observations[1:][~goes_on]).all()


def test_a_failed_tick_is_cut_off_and_logged(caplog):
    class Unlucky(Count):
        def step(self, actions):
            step = super().step(actions)
            step.rewards = {"ana": np.where((self.seeds == 1) & (self.ticks == 2), np.nan, 1)}
            return step

    with trialyard.rollouts(vector=2, ticks=3, **count(Unlucky)) as rollouts:
        rollout = next(rollouts)
    ana = rollout["ana"]
    assert ana.acted[:, 1].tolist() == [True, False, True]
    assert ana.truncated[:, 1].tolist() == [False, True, False]
    assert ana.rewards[:, 1].tolist() == [1, 0, 1]
    assert ana.next_observations[1, 1].tolist() == ana.observations[1, 1].tolist() == [1, 1]
    assert [each.seed for each in rollout.results if each.error] == [1]
    assert "must be finite" in caplog.text


@pytest.mark.parametrize("method", ["reset", "step"])
def test_rollouts_in_which_nothing_plays_raise(method):
    def broken(self, rows, seeds=None):
        raise ValueError("broken")

    rollouts = trialyard.rollouts(
        vector=2, ticks=3, **count(type("Dud", (Count,), {method: broken}))
    )
    with pytest.raises(trialyard.TrialyardError, match="ValueError: broken"):
        list(islice(rollouts, 3))


def test_ctrl_c_in_a_rollout_is_raised_as_itself():
    @trialyard.policy(vector=True)
    async def pressing(observations):
        signal.raise_signal(signal.SIGINT)
        await asyncio.Event().wait()

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        rollouts = trialyard.rollouts(vector=2, ticks=2, **count(ana=pressing))
        with pytest.raises(KeyboardInterrupt):
            next(rollouts)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert list(rollouts) == []
