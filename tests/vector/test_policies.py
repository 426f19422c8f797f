"""What a vector policy is told, and how vector classes and policies meet ordinary participants."""

import gymnasium
import numpy as np
import pytest
from google.protobuf.descriptor_pb2 import DescriptorProto

import trialyard
from trialyard.testing import ActorInfo, MockActorSession, MockEnvironmentSession
from vector_games import Count, count, ones
from vector_records import PROJECT

UNRECORDED = {"project": PROJECT, "record": False, "seed": 0}


def test_seats_share_a_call_only_if_they_share_a_config():
    sizes = set()

    @trialyard.policy(vector=True)
    def noting(observations, batch):
        sizes.add((len(batch.index), batch.capacity))
        return np.zeros(len(batch.index), int)

    options = UNRECORDED | {"trials": 4, "vector": 4, "max_ticks": 1}
    trialyard.run("pair", actors={"ana": noting, "bob": noting}, **options)
    assert sizes == {(8, 8)}
    sizes.clear()
    different = {"actors.bob.config": {"bold": True}}
    trialyard.run("pair", actors={"ana": noting, "bob": noting}, settings=different, **options)
    assert sizes == {(4, 8)}


def test_random_numbers_are_uniform_and_differ_by_seed_tick_and_draw():
    drawn = []

    @trialyard.policy(vector=True)
    def drawing(observations, batch):
        drawn.extend([batch.random(), batch.random()])
        return np.zeros(len(observations), int)

    trialyard.run(trials=2_000, vector=2_000, max_ticks=2, **count(ana=drawing))
    numbers = np.array(drawn)
    assert len(np.unique(numbers)) == numbers.size == 8_000
    assert np.histogram(numbers, 4, (0, 1))[0] == pytest.approx(2_000, rel=0.06)
    assert np.abs(np.corrcoef(numbers) - np.eye(4)).max() < 0.08


def test_rows_without_a_trial_get_spare_seeds_and_no_policy_call():
    seeds, widths = [], set()

    class Noting(Count):
        def reset(self, rows, given):
            seeds.extend(given.tolist())
            return super().reset(rows, given)

    @trialyard.policy(vector=True)
    def noting(observations):
        widths.add(len(observations))
        return np.zeros(len(observations), int)

    assert len(trialyard.run(trials=1, vector=4, **count(Noting, noting))) == 1
    assert seeds[0] == 0
    assert min(seeds[1:]) > 2**30
    assert widths == {1}


def test_a_coroutine_can_play_in_a_vector_class():
    seen = []

    async def ana(session):
        session.start()
        async for event in session.all_events():
            if event.observation and event.observation.choices:
                seen.append(event.observation)
                session.do_action(event.observation.choices[""][-1])

    options = UNRECORDED | {"settings": {"environment.config.masks": True}}
    [result] = trialyard.run(actors={"ana": ana}, **options)
    assert (result.error, len(seen)) == (None, result.ticks)
    assert [each.observation["clock"] for each in seen] == list(range(result.ticks))


def test_an_action_that_a_vector_class_cannot_take_is_refused():
    nine = trialyard.policy(lambda observation: 9)
    [result] = trialyard.run(actors={"ana": nine}, **UNRECORDED)
    assert '"ana" sent a bad action: expected a whole number from 0 to 3' in result.error.message


def test_a_vector_policy_can_play_in_a_coroutine():
    async def guessing(session):
        session.start([("*", {"clue": 2.5})], choices={"*": {"": [1, 3]}})
        async for event in session.all_events():
            if event.actions:
                session.add_reward(event.actions[0].action, 1, ["ana"])
                session.end([("*", {"clue": 0.0})])

    @trialyard.policy(vector=True)
    def last_legal(observations, batch):
        assert observations["clue"].tolist() == [2.5]
        assert batch.masks.tolist() == [[False, True, False, True]]
        return np.array([3])

    assert trialyard.run(**count(guessing, last_legal))[0].returns == {"ana": 3}


@pytest.mark.parametrize("extra", [{"batch": 4}, {"on_end": print}])
def test_a_vector_policy_takes_no_other_option(extra):
    with pytest.raises(trialyard.UsageError, match="not both"):
        trialyard.policy(lambda observations: 0, vector=True, **extra)


async def test_mock_sessions_play_vector_classes_and_policies():
    cast = [ActorInfo("ana", "player")]
    async with MockEnvironmentSession("trial", None, cast, Count) as session:
        assert (await session.receive_events()).observed["ana"].tolist() == [0, 0]
        session.send_events(actions=[5])
        assert (await session.receive_events()).rewards[0].value == 5
    async with MockActorSession(ones) as session:
        assert await session.observe(np.zeros(2)) == 1


def test_a_policy_may_return_none_for_its_info():
    plain = trialyard.policy(lambda seen: (np.ones(len(seen), int), None), vector=True)
    assert trialyard.run(vector=2, **count(ana=plain))[0].returns == {"ana": 2}


async def test_messages_are_columns_where_no_space_is_declared():
    span = DescriptorProto.ReservedRange(start=2, end=7)

    @trialyard.policy(vector=True)
    def length(observations):
        assert observations["end"].dtype == np.int32
        return observations["end"] - observations["start"]

    class Measuring(Count):
        def step(self, actions):
            return super().step({"ana": length(actions["ana"])})

    async with MockActorSession(length) as session:
        assert await session.observe(span) == 5
    async with MockEnvironmentSession("trial", None, [("ana", "player")], Measuring) as session:
        await session.receive_events()
        session.send_events(actions=[span])
        assert (await session.receive_events()).rewards[0].value == 5
    with pytest.raises(RuntimeError, match='cannot be held in arrays: its field "name"'):
        async with MockActorSession(length) as session:
            await session.observe(DescriptorProto())


class Echo(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Text(3)

    def reset(self, *, seed, options):
        return [0, 0] if seed else 0, {}

    def step(self, action):
        return 0, type(action) is str, True, False, {}


@pytest.mark.parametrize("vector", [None, 2])
def test_a_hosted_game_gets_plain_text_and_is_named_for_a_bad_observation(vector):
    speaking = trialyard.policy(lambda seen: np.full(len(seen), "hi"), vector=True)
    options = count(Echo) | {"actors": {"agent": speaking}}
    good, bad = trialyard.run(trials=2, vector=vector, **options)
    assert good.returns == {"agent": 1}
    assert "observation" in bad.error.message
    assert "does not fit its space" in bad.error.message


@pytest.mark.parametrize("vector", [None, 2])
def test_a_batch_that_is_kept_still_has_the_seeds_of_its_call(vector):
    def seeds(keep):
        kept = []

        @trialyard.policy(vector=True)
        def keeper(observations, batch):
            kept.append(keep(batch))
            return np.zeros(len(observations), int)

        trialyard.run(trials=6, vector=vector, **count(ana=keeper))
        return kept

    late = [batch.seeds.tolist() for batch in seeds(lambda batch: batch)]
    assert late == seeds(lambda batch: batch.seeds.tolist())
