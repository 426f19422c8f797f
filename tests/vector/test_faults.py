"""What fails when a call of a vector goes wrong, and what plays on."""

import asyncio
import threading
from contextlib import aclosing
from functools import partial

import gymnasium
import numpy as np
import pytest

import trialyard
from sessions.test_exceptions import KINDS
from trialyard.records import Store
from vector_games import Count, count, ones
from vector_records import PROJECT, dice, everything
from waiting import DEADLINE


def outcomes(results):
    return {each.seed: each.error.tick if each.error else each.outcome for each in results}


def test_a_step_that_raises_fails_its_trials_and_the_environment_is_built_anew():
    log = []

    class Fragile(Count):
        def __init__(self, size, config):
            super().__init__(size, config)
            log.append("built")

        def step(self, actions):
            if ((self.seeds == 2) & (self.ticks == 2)).any():
                raise ValueError("cracked")
            return super().step(actions)

        def close(self):
            log.append("closed")

    results = trialyard.run(trials=6, vector=3, **count(Fragile, transitions=True))
    assert outcomes(results) == {0: "finished", 1: 2, 2: 2, 3: 0, 4: "finished", 5: "finished"}
    error = results[2].error
    assert (error.participant, error.kind, error.message) == ("env", "code", "ValueError: cracked")
    assert "in step" in error.traceback
    assert "_sessions" not in error.traceback
    assert log == ["built", "closed"] * 2
    *_, alone = trialyard.run(trials=3, **count(Fragile, transitions=True))
    assert everything(results[2]) == everything(alone)


def test_a_reset_that_raises_fails_its_own_trials_and_the_others_begin_again(tmp_path):
    class Picky(Count):
        def reset(self, rows, seeds):
            if 3 in seeds:
                raise ValueError("not three")
            return super().reset(rows, seeds)

    options = count(Picky, trials=6, transitions=True)
    results = trialyard.run(vector=3, **options | {"record": True, "store": tmp_path / "s.db"})
    assert [each.seed for each in results if each.error] == [3]
    assert list(map(everything, results)) == list(map(everything, trialyard.run(**options)))
    with Store(tmp_path / "s.db") as store:
        assert sorted(each.seed for each in store.trials()) == [0, 1, 2, 3, 4, 5]


def test_a_long_trial_that_begins_again_keeps_one_record(tmp_path):
    class Long(Count):
        def reset(self, rows, seeds):
            if 2 in seeds:
                raise ValueError("not two")
            return super().reset(rows, seeds)

        def step(self, actions):
            step = super().step(actions)
            step.terminated = self.ticks >= np.where(self.seeds == 0, 1_200, 1_100)
            return step

    options = count(Long, record=True, store=tmp_path / "s.db")
    results = trialyard.run(trials=3, vector=2, **options)
    assert [each.ticks for each in results] == [1_200, 1_100, 0]
    assert [tick.tick for tick in results[0].history()] == list(range(1_201))
    with Store(tmp_path / "s.db") as store:
        assert len(list(store.trials())) == 3


def test_a_policy_that_raises_fails_only_the_rows_of_its_call():
    @trialyard.policy(vector=True)
    def moody(observations, batch):
        if (batch.ticks == 2).any():
            raise KeyError("no")
        return np.zeros(len(batch.ticks), int)

    settings = {"environment.config": {"odds": 10**6, "length": 4}}
    options = {"project": PROJECT, "scenario": "turns", "settings": settings}
    options |= {"record": False, "seed": 0}
    results = trialyard.run(trials=8, vector=8, actors={"ana": moody}, transitions=True, **options)
    alone = trialyard.run(trials=8, actors={"ana": moody}, transitions=True, **options)
    assert set(outcomes(results).values()) == {2, "truncated"}
    assert {each.error.participant for each in results if each.error} == {"ana"}
    assert list(map(everything, results)) == list(map(everything, alone))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["class", "vector", "batched", "async"])
def test_any_kind_of_exception_fails_only_trials(form, kind):
    def quits(*_):
        raise kind

    async def waits_and_quits(observations):
        await asyncio.sleep(0)
        raise kind

    options = {
        "class": count(type("Quitter", (Count,), {"step": quits})),
        "vector": count(ana=trialyard.policy(lambda seen: quits(), vector=True)),
        "batched": count(ana=trialyard.policy(lambda seen: quits(), batch=2)),
        "async": count(ana=trialyard.policy(waits_and_quits, vector=True)),
    }
    results = trialyard.run(trials=3, vector=2, **options[form])
    word = "cancelled" if kind is asyncio.CancelledError else kind.__name__
    assert [word in each.error.message for each in results] == [True] * 3


@pytest.mark.parametrize("who", ["env", "ana"])
def test_a_call_that_hangs_misses_its_deadline_and_the_run_goes_on(who):
    released = threading.Event()

    class Sticky(Count):
        def step(self, actions):
            if who == "env" and 0 in self.seeds:
                released.wait()
            return super().step(actions)

    @trialyard.policy(vector=True)
    def sticky(observations):
        if who == "ana" and 0 in observations[:, 0]:
            released.wait()
        return np.zeros(len(observations), int)

    seat = "environment" if who == "env" else "actors.ana"
    settings = {f"{seat}.response_timeout": DEADLINE}
    try:
        results = trialyard.run(trials=4, vector=2, settings=settings, **count(Sticky, sticky))
    finally:
        released.set()
    assert outcomes(results) == {0: 0, 1: 0, 2: "finished", 3: "finished"}
    assert (results[0].error.participant, results[0].error.kind) == (who, "timeout")


def test_a_hosted_instance_that_raises_fails_only_its_row():
    class Brittle(gymnasium.Wrapper):
        def reset(self, *, seed, options):
            self.is_doomed, self.is_broken = seed == 1, getattr(self, "is_broken", False)
            return super().reset(seed=seed)

        def step(self, action):
            assert not self.is_broken
            if self.is_doomed:
                self.is_broken = True
                raise OSError("snapped")
            return super().step(action)

    def make():
        return Brittle(gymnasium.make("CartPole-v1"))

    options = {"environment": make, "trials": 6, "seed": 0, "record": False, "transitions": True}
    results = trialyard.run(vector=3, **options)
    assert [each.seed for each in results if each.error] == [1]
    assert list(map(everything, results)) == list(map(everything, trialyard.run(**options)))


def returning(**fields):
    class Sloppy(Count):
        def step(self, actions):
            step = super().step(actions)
            for name, value in fields.items():
                setattr(step, name, value)
            return step

    return Sloppy


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"observations": {"anna": np.zeros((2, 2))}}, ['no seat "anna"', 'mean "ana"']),
        ({"observations": {}}, ['none for the seat "ana"']),
        ({"observations": np.zeros((2, 2))}, ["observations: expected a dict keyed by seat (ana)"]),
        (
            {"observations": {"ana": np.zeros((3, 2), int)}},
            [".ana", "[2, 2]", "[3, 2]"],
        ),
        ({"observations": {"ana": np.zeros((2, 2), "f4")}}, ["dtype int64", "float32"]),
        ({"observations": {"ana": (np.zeros(2, int),) * 2}}, [".ana", "a tuple of 2", "dict"]),
        ({"rewards": {"ana": np.zeros((2, 1))}}, ["rewards.ana", "[2]", "[2, 1]"]),
        ({"rewards": {"ana": ["a", "b"]}}, ["rewards.ana: expected numbers"]),
        ({"terminated": np.array([0, 2])}, ["terminated: expected booleans"]),
        ({"acting": {"ana": np.ones(3, bool)}}, ["acting.ana", "[2]", "[3]"]),
        ({"masks": {"ana": np.ones(2, bool)}}, ["masks.ana", "[2, the number of actions]"]),
        ({"info": {"ana": {"lives": 3}}}, ["info.ana.lives", "length 2", "got 3"]),
    ],
)
def test_a_bad_step_is_named_with_what_was_expected(fields, words):
    results = trialyard.run(trials=2, vector=2, **count(returning(**fields)))
    for word in ["Sloppy.step()", *words]:
        assert all(word in each.error.message for each in results)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (None, ["actions", "got None"]),
        (np.zeros(3, int), ["the shape [2]", "[3]"]),
        (np.zeros(2), ["whole numbers", "float64"]),
        ((np.zeros(2, int), {"value": 0.5}), ["info.value", "length 2"]),
        ((np.zeros(2, int), np.zeros(2, int)), ["info: expected a dict of arrays"]),
        ((np.zeros(2, int),) * 3, ["actions", "a tuple of 3"]),
    ],
)
def test_a_bad_answer_is_named_with_what_was_expected(answer, words):
    sloppy = trialyard.policy(lambda observations: answer, vector=True)
    options = {"project": PROJECT, "record": False, "actors": {"ana": sloppy}}
    for result in trialyard.run(trials=2, vector=2, **options):
        assert result.error.participant == "ana"
        assert all(word in result.error.message for word in words), result.error.message


def test_an_array_of_whose_turn_it_is_does_not_pass_for_acting():
    class Turns(Count):
        def reset(self, rows, seeds):
            return trialyard.VectorStep({"ana": seeds, "bob": seeds}, acting=seeds % 2)

    [result] = trialyard.run(vector=1, **count(Turns) | {"actors": {"ana": ones, "bob": ones}})
    assert "acting: expected a dict keyed by seat (ana, bob)" in result.error.message


def test_a_reset_that_describes_every_row_is_told_so():
    class Whole(Count):
        def seen(self, rows):
            return super().seen(slice(None))

    results = trialyard.run(trials=3, vector=2, **count(Whole))
    assert "only the rows that it is given" in results[2].error.message


@pytest.mark.parametrize("vector", [None, 2])
def test_random_is_told_to_declare_its_actions(vector):
    [result] = trialyard.run(vector=vector, **count(ana="random"))
    assert "{discrete: 5}" in result.error.message


class Unseeded(Count):
    def reset(self, rows_only): ...


@pytest.mark.parametrize("given", [partial(Count), lambda size, config: None, Unseeded])
def test_what_is_nearly_a_vector_class_is_refused(given):
    with pytest.raises(trialyard.UsageError, match=r"class itself, with `reset\(rows, seeds\)`"):
        trialyard.run(**count(given))


async def coroutine(session):
    session.start()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"environment": coroutine}, ['environment "env"', "coroutine"]),
        ({"actors": {"ana": coroutine}}, ['actor "ana"', "coroutine", "vector=True"]),
        ({"actors": {"ana": trialyard.policy(lambda seen: 0)}}, ['"ana"', "one observation"]),
        ({"actors": {"ana": trialyard.policy(lambda a, sessions: a, batch=2)}}, ["takes sessions"]),
        ({"actors": {"ana": "human"}}, ['"ana" (human)', "person"]),
        ({"settings": {"actors.ana.optional": True}}, ['"ana"', "optional"]),
        ({"settings": {"actors.ana.actor_class": "wordy"}}, ['"ana"', "dice.Remark", '"text"']),
        ({"tick_interval": 0.1}, ["tick_interval"]),
        ({"settings": {"record_pictures": True}}, ["pictures"]),
        ({"parallel": 4}, ["--parallel"]),
        ({"vector": 0}, ["vector"]),
        ({"vector": 10**9}, ["limit"]),
        ({"orchestrator": "grpc://127.0.0.1:1"}, ["another orchestrator"]),
    ],
)
def test_what_a_vector_cannot_play_is_refused_by_name(options, words):
    with pytest.raises(trialyard.UsageError) as refusal:
        trialyard.run(**{"project": PROJECT, "record": False, "vector": 2} | options)
    assert all(word in str(refusal.value) for word in words), refusal.value


async def test_leaving_a_run_stops_and_records_the_trials_under_way(tmp_path):
    options = dice(odds=10**6, length=10**9)["settings"] | {"environment.config.odds": 2_000}
    async with trialyard.Orchestrator(PROJECT, store=tmp_path / "s.db") as yard:
        run = yard.run(trials=1_000, vector=8, seed=0, settings=options)
        async with aclosing(run):
            await anext(run)
    with Store(tmp_path / "s.db") as store:
        trials = list(store.trials())
        stopped = [each for each in trials if each.outcome == "stopped"]
        assert 0 < len(stopped) <= 8
        assert all(each.outcome for each in trials)
        assert all(len(list(each.history())) == each.ticks + 1 for each in stopped)


async def test_closing_the_orchestrator_makes_the_next_step_the_last():
    playing = asyncio.Event()

    class Endless(Count):
        def step(self, actions):
            playing.set()
            step = super().step(actions)
            step.terminated = False
            return step

    async def read(yard):
        options = count(Endless, transitions=True)
        del options["record"]
        return [each async for each in yard.run(trials=9, vector=2, **options)]

    async with trialyard.Orchestrator(record=False) as yard:
        reading = asyncio.create_task(read(yard))
        await playing.wait()
    results = await reading
    assert [each.outcome for each in results] == ["stopped"] * 2
    assert list(results[0].history())[-1].endings == {
        "ana": {"terminated": False, "truncated": True}
    }


async def test_a_store_that_is_deleted_ends_the_run_before_another_result(tmp_path):
    async with trialyard.Orchestrator(PROJECT, store=tmp_path / "s.db") as yard:
        run = yard.run(trials=10_000, vector=8)
        await anext(run)
        (tmp_path / "s.db").unlink()
        with pytest.raises(trialyard.StoreError):
            await anext(run)


def test_a_mask_needs_a_flag_for_every_number_of_an_enum():
    class Narrow(Count):
        def reset(self, rows, seeds):
            sight = {"position": np.zeros((1, 2)), "clock": [0], "odd": [False], "facing": [0]}
            return trialyard.VectorStep({"ana": sight}, masks={"ana": {"move": [[True] * 3]}})

    settings = {"actors.ana.actor_class": "typed"}
    options = count(Narrow, "random", project=PROJECT, scenario="default", settings=settings)
    [result] = trialyard.run(vector=1, **options)
    assert "masks.ana.move: expected booleans of the shape [1, 4]" in result.error.message
