"""A reset/step caller is told what its seat's coach did."""

from contextlib import closing

import pytest
from google.protobuf.duration_pb2 import Duration

import trialyard
from trialyard._spaces.gym.codecs import FlatActionCodec, IntegerCodec, MessageCodec
from trialyard.adapters import as_gymnasium, as_pettingzoo, as_trl_environment, as_vector_env
from trialyard.web import Client, create_app

CART = "gymnasium:CartPole-v1"


@trialyard.policy
def rightward(observation, session):
    session.add_reward(5)
    return None if session.proposal == 1 else 1


@trialyard.policy
def paper(observation, session):
    session.add_reward(5)
    return type(session.proposal)(move="PAPER")


def told(info):
    return info["played_action"], info["chosen_by"], info["coach_reward"]


def test_gymnasium():
    with as_gymnasium(CART, coaches={"agent": rightward}, max_ticks=3, record=False) as env:
        assert env.reset(seed=0)[1] == {}
        steps = [env.step(action) for action in (0, 1, 0)]
    assert [told(step[4]) for step in steps] == [(1, "coach", 5), (1, "actor", 5), (1, "coach", 5)]
    assert [step[1] for step in steps] == [6, 6, 6]  # the last takes nothing back


def test_a_vector():
    with closing(as_vector_env(CART, 2, coaches={"agent": rightward}, record=False)) as envs:
        envs.reset(seed=0)
        columns = told(envs.step([0, 1])[4])
    assert [each.tolist() for each in columns] == [[1, 1], ["coach", "actor"], [5, 5]]


def test_a_message_is_told_as_an_element_and_only_to_a_coached_seat():
    with closing(as_pettingzoo(parallel=True, coaches={"ana": paper}, record=False)) as env:
        env.reset(seed=0)
        infos = env.step({"ana": 1, "bo": 1})[4]
        played = infos["ana"]["played_action"]
        assert env.action_space("ana").contains(played)
        again = env.step({"ana": played, "bo": played})[1]
    assert told(infos["ana"])[1:] == ("coach", 5) and "chosen_by" not in infos["bo"]
    assert played != 1 and again == {"ana": 5, "bo": 0}  # a draw, so it does stand for paper


def test_in_a_game_of_turns_it_is_still_there_at_the_next_turn():
    game = "pettingzoo:classic/tictactoe-v3"
    with closing(as_pettingzoo(game, coaches={"player_1": rightward}, record=False)) as env:
        env.reset(seed=0)
        env.step(0)
        env.step(4)
        _, reward, _, _, info = env.last()
    assert (reward, told(info)) == (5, (1, "coach", 5))


def test_trl():
    with closing(as_trl_environment(CART, coaches={"agent": rightward}, record=False)) as factory:
        env = factory()
        env.reset()
        text = env.act(0)
    assert all(key in text for key in ("played_action", "chosen_by", "coach_reward"))


@pytest.mark.parametrize(
    ("scenario", "coaches", "action", "played"),
    [
        (CART, {"agent": rightward}, {"value": 0}, {"value": 1}),
        (None, {"ana": paper}, {"move": "ROCK"}, {"move": "PAPER"}),
    ],
)
def test_the_step_api(scenario, coaches, action, played):
    with Client(create_app(scenario, coaches=coaches, record=False)) as client:
        client.reset()
        assert told(client.step(action).info) == (played, "coach", 5)


def test_an_action_of_several_fields_is_told_in_its_flat_form():
    parts = {name: IntegerCodec(name, 0, 9) for name in ("seconds", "nanos")}
    codec = FlatActionCodec(MessageCodec("", parts, {}))
    element = codec.read(Duration(**codec.write([3, 7])))
    assert codec.space.contains(element) and element.tolist() == [3, 7]
