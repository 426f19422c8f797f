"""Run these with `pytest`. With pytest-asyncio installed, a test can be `async def` itself."""

import asyncio

from guess_actors import halver
from guess_environment import guessing_game
from guess_pb2 import Action, Observation, Rules

from trialyard.testing import ActorInfo, MockEnvironmentSession, check_environment

PLAYERS = [ActorInfo("ana", "player"), ActorInfo("bo", "player")]


def test_the_right_guess_wins():
    async def play():
        rules = Rules(highest=1)
        async with MockEnvironmentSession("test", rules, PLAYERS, guessing_game) as session:
            await session.receive_events()
            session.send_events(actions=[Action(guess=1), Action(guess=2)])
            return await session.receive_events()

    last = asyncio.run(play())
    assert last.done
    assert [reward.to for reward in last.rewards] == [["ana"]]


def test_the_game_keeps_the_contract():
    classes = {"player": (Observation, Action)}
    events = asyncio.run(check_environment(guessing_game, PLAYERS, classes, Rules(highest=100)))
    assert events[-1].done


def test_halver_guesses_the_middle():
    assert halver(Observation(low=1, high=9)) == Action(guess=5)
