from collections import Counter

import pytest
from rps_pb2 import PAPER, ROCK, SCISSORS, Action, Mix, Observation, Rules

from actors.rps import copycat, learner, mixed, random_move
from environments.rps import rps
from trialyard.testing import (
    ActorInfo,
    MockActorSession,
    MockEnvironmentSession,
    check_environment,
)

PLAYERS = [ActorInfo("ana", "player"), ActorInfo("bo", "player")]


@pytest.fixture
async def game():
    async with MockEnvironmentSession("rps-1", Rules(target_score=2), PLAYERS, rps) as session:
        await session.receive_events()
        yield session


async def play(game, *moves):
    game.send_events(actions=[move and Action(move=move) for move in moves])
    return await game.receive_events()


@pytest.mark.parametrize(
    ("ana", "bo", "rewards"),
    [
        (PAPER, ROCK, {"ana": 1, "bo": -1}),
        (PAPER, SCISSORS, {"ana": -1, "bo": 1}),
        (ROCK, SCISSORS, {"ana": 1, "bo": -1}),
        (ROCK, ROCK, {}),
        (None, ROCK, {"ana": -1, "bo": 1}),
        (None, None, {}),
    ],
)
async def test_who_wins_a_round(game, ana, bo, rewards):
    event = await play(game, ana, bo)
    assert {reward.to[0]: reward.value for reward in event.rewards} == rewards


async def test_the_target_score_ends_the_game(game):
    assert not (await play(game, PAPER, ROCK)).done
    last = await play(game, PAPER, ROCK)
    assert last.done
    assert last.observed["bo"] == Observation(my_move=ROCK, rival_move=PAPER, rival_score=2)


async def test_the_game_keeps_the_contract():
    classes = {"player": (Observation, Action)}
    events = await check_environment(rps, PLAYERS, classes, Rules(target_score=5))
    assert max(seen.my_score for seen in events[-1].observed.values()) == 5


async def test_copycat_plays_what_its_rival_played():
    async with MockActorSession(copycat) as session:
        assert (await session.observe(Observation())).move in (ROCK, PAPER, SCISSORS)
        assert (await session.observe(Observation(rival_move=PAPER))).move == PAPER


@pytest.mark.parametrize(
    ("actor", "config", "shares"),
    [
        (random_move, None, [1 / 3] * 3),
        (mixed, Mix(rock=0.6), [0.6, 0.2, 0.2]),
        (mixed, Mix(rock=0, paper=1, scissors=3), [0, 0.25, 0.75]),
    ],
)
async def test_random_strategies_keep_their_odds(actor, config, shares):
    async with MockActorSession(actor, config) as session:
        played = Counter([(await session.observe(Observation())).move for _ in range(400)])
    measured = [played[move] / 400 for move in (ROCK, PAPER, SCISSORS)]
    assert measured == pytest.approx(shares, abs=0.07)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("rival", "config"), [(copycat, None), (mixed, Mix(rock=0.7))])
async def test_the_learner_beats_a_predictable_rival(rival, config, seed):
    async with (
        MockEnvironmentSession("rps-1", Rules(target_score=50), PLAYERS, rps) as game,
        MockActorSession(learner, seed=seed) as ana,
        MockActorSession(rival, config, seed=seed + 100) as bo,
    ):
        while not (event := await game.receive_events()).done:
            seen = event.observed
            game.send_events(actions=[await ana.observe(seen["ana"]), await bo.observe(seen["bo"])])
    assert event.observed["ana"].my_score == 50
    assert event.observed["ana"].rival_score < 25
