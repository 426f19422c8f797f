"""A vector gives each seed the record that `Rules` gives it, at any width."""

import re
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trialyard
from processes import served
from trialyard.records import Store
from vector_games import Count, count
from vector_records import FIXTURE_GAMES, PROJECT, dice, everything

KEPT = {"record": False, "transitions": True, "seed": 0}


@st.composite
def games(draw):
    kind = draw(st.sampled_from(["plain", "declared", "steered", "typed"]))
    flags = "turns", "dismissals", "masks", "reset_rewards", "early_ends", "bad_rewards"
    config = {flag: draw(st.booleans()) for flag in flags}
    config["info"] = draw(st.sampled_from([False, True, "text"]))
    config["unrewarded"] = draw(st.sampled_from([None, 0]))
    known = ["drawing", "recurrent"]
    known += ["random"] if kind != "plain" or config["masks"] else []
    known += ["batched"] if kind in ("plain", "declared") else []
    players = draw(st.lists(st.sampled_from(known), min_size=1, max_size=3))
    config["strict"] = "batched" not in players
    wild = kind != "plain" and draw(st.booleans())
    limits = {"max_ticks": draw(st.sampled_from([0, 1, 3])), "seed": draw(st.integers(0, 2**40))}
    return dice(kind, players, wild, **config) | limits


@settings(max_examples=40)
@given(games(), st.integers(2, 9))
def test_generated_games(game, width):
    options = KEPT | {"trials": 6} | game
    expected = list(map(everything, trialyard.run(**options)))
    for result in expected:
        assert not result["error"] or re.search("finite|outside the space", result["reason"])
    for vector in (1, width):
        assert list(map(everything, trialyard.run(vector=vector, **options))) == expected


@pytest.fixture(scope="module")
def service(other_processes):
    with served("serve", "--port", 0, cwd=PROJECT) as server:
        yield server.url


@settings(max_examples=30)
@given(games(), st.integers(2, 9), st.lists(st.booleans(), min_size=4, max_size=4).filter(any))
def test_generated_games_behind_serve(service, game, width, are_remote):
    options = KEPT | {"trials": 6} | game
    expected = list(map(everything, trialyard.run(**options)))
    environment, *actors = ({"endpoint": service} if each else {} for each in are_remote)
    own = game["settings"]
    options["settings"] = own | {f"environment.{key}": url for key, url in environment.items()}
    options["settings"]["actors"] = list(map(dict.__or__, own["actors"], actors))
    for vector in (None, 1, width):
        assert list(map(everything, trialyard.run(vector=vector, **options))) == expected


def test_long_trials_are_stored_in_blocks_that_join_up(tmp_path):
    game = dice(odds=3_000, length=1_300, turns=True, dismissals=True, reset_rewards=True)
    expected = list(map(everything, trialyard.run(trials=2, **KEPT, **game)))
    assert max(each["ticks"] for each in expected) > 1_024
    played = trialyard.run(trials=2, vector=2, seed=0, store=tmp_path / "s.db", **game)
    assert list(map(everything, played)) == expected
    with Store(tmp_path / "s.db") as store:
        assert [everything(store.trial(each.id)) for each in played] == expected


@trialyard.policy(vector=True)
def first_legal(observations, batch):
    return batch.masks.argmax(axis=1)


@trialyard.policy(vector=True)
def leaning(observations):
    return (observations[:, 2] > 0).astype(int), {"angle": observations[:, 2]}


@trialyard.policy(vector=True)
def sticking(observations):
    total, _, _ = observations
    return (total < 17).astype(np.int32)


@trialyard.policy(batch=4)
def swinging(observations):
    return [[float(seen[0])] for seen in observations]


@trialyard.policy(batch=4)
def overreaching(observations):
    return [2 if seen[3] > 0.3 else 0 for seen in observations]


HOSTED = [
    ("gymnasium:CartPole-v1", {}),
    ("gymnasium:CartPole-v1", {"actors": {"agent": leaning}, "max_ticks": 40}),
    ("gymnasium:CartPole-v1", {"actors": {"agent": overreaching}}),
    ("gymnasium:CartPole-v1", {"settings": {"environment.config": {"low": 0.1, "high": 0.2}}}),
    ("gymnasium:Pendulum-v1", {"max_ticks": 5}),
    ("gymnasium:Pendulum-v1", {"actors": {"agent": swinging}, "max_ticks": 5}),
    ("gymnasium:Blackjack-v1", {"actors": {"agent": sticking}}),
    ("gymnasium:FrozenLake-v1", {}),
    (f"gymnasium:{next(name for name in gymnasium.registry if 'Taxi' in name)}", {"max_ticks": 9}),
    ("pettingzoo:classic/tictactoe_v3", {"actors": {"player_1": first_legal}}),
    ("pettingzoo:classic/connect_four_v3", {"max_ticks": 7}),
    ("pettingzoo:classic/rps_v2", {}),
]


@pytest.mark.parametrize(("scenario", "options"), HOSTED)
def test_hosted_games(scenario, options):
    options = KEPT | {"trials": 7} | options
    expected = list(map(everything, trialyard.run(scenario, **options)))
    assert overreaching in options.get("actors", {}).values() or not expected[0]["error"]
    assert list(map(everything, trialyard.run(scenario, vector=3, **options))) == expected


class Hollow(Count):
    def seen(self, rows):
        return {"ana": {"ticks": self.ticks[rows], "items": {}}}


def test_a_dict_with_nothing_in_it_is_recorded():
    @trialyard.policy(vector=True)
    def noting(observations):
        return observations["ticks"], {"notes": {}}

    options = count(Hollow, noting, trials=3, transitions=True)
    expected = trialyard.run(**options)
    assert next(iter(expected[0].transitions())).observation == {"ticks": 0, "items": {}}
    in_vector = trialyard.run(vector=2, **options)
    assert list(map(everything, in_vector)) == list(map(everything, expected))


@pytest.mark.parametrize("fixture", sorted(Path(__file__).parent.glob("blocks-*.db")))
def test_stored_blocks_keep_opening(fixture, tmp_path):
    played = [trialyard.run(**KEPT | game) for game in FIXTURE_GAMES]
    with Store(shutil.copy(fixture, tmp_path)) as store:
        stored = sorted(store.trials(), key=lambda trial: trial.seed)
        assert list(map(everything, stored)) == [everything(each) for run in played for each in run]
