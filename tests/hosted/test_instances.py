"""Threads, processes and the reuse of instances (pitfalls 1, 2, 4, 6, 7 and 10)."""

import asyncio
import os
import random
from collections import Counter

import pytest

import trialyard
from waiting import DEADLINE

WALK = "gymnasium:guests:Walk"
HANG = {"environment.config.hang": True}


def run(adapter, **options):
    return trialyard.run(adapter, seed=0, record=False, transitions=True, **options)


def first_info(result):
    return next(result.history()).info["agent"]


def count(guests, call):
    return Counter(instance for each, instance, _ in guests.CALLS if each == call)


def test_instances_are_reused_and_each_is_built_called_and_closed_once_on_one_thread(guests):
    results = run(WALK, trials=20, parallel=4)
    assert {result.returns["agent"] for result in results} == {3}
    assert 1 < len(count(guests, "build")) <= 4
    assert count(guests, "close") == count(guests, "build")
    homes = {(instance, thread) for _, instance, thread in guests.CALLS}
    assert len(homes) == len(count(guests, "build")) == len({thread for _, thread in homes})


def test_a_class_may_ask_for_one_thread_for_all_its_instances(guests):
    for _ in range(2):
        run("gymnasium:guests:BoundWalk", trials=4, parallel=4)
    assert len(count(guests, "build")) > 2
    assert len({thread for _, _, thread in guests.CALLS}) == 1


async def test_a_wait_for_the_only_instance_is_no_timeout(guests):
    adapter, release = "gymnasium:guests:LonelyWalk", asyncio.Event()
    holding = asyncio.Event()

    @trialyard.policy
    async def slow(observation):
        holding.set()
        await release.wait()
        return 0

    hurried = {"environment.initial_connection_timeout": 0.3}
    async with trialyard.Orchestrator(record=False) as yard:
        first = await yard.start(adapter, actors={"agent": slow})
        await holding.wait()
        second = await yard.start(adapter, settings=hurried)
        # A seat that nobody takes in twice that time shows that the deadline has passed.
        open_seat = {"actors.agent.initial_connection_timeout": 0.6}
        await (await yard.start(WALK, actors={"agent": "cogment://client"}, settings=open_seat))
        release.set()
        assert [(await first).outcome, (await second).outcome] == ["finished"] * 2
    assert sum(type(each) is guests.LonelyWalk for each in count(guests, "build")) == 1


async def test_a_stuck_step_stalls_nobody_and_its_late_result_reaches_nobody(guests):
    async with trialyard.Orchestrator(record=False) as yard:
        stuck = await yard.start(WALK, settings=HANG)
        await asyncio.to_thread(guests.STUCK.wait)
        assert (await (await yard.start(WALK))).outcome == "finished"
        stuck.stop(hard=True)
        await stuck
        guests.GO_ON.set()
        returns = [result.returns["agent"] async for result in yard.run(WALK, trials=4)]
    assert returns == [3] * 4
    assert count(guests, "close") == count(guests, "build")


def test_an_instance_that_raised_is_closed_and_replaced(guests):
    crash = {"settings": {"environment.config.crash": True}}
    failed, fine = run(WALK, trials=[crash, {}], parallel=1)
    assert (failed.error.kind, failed.error.message) == ("code", "RuntimeError: the floor gave way")
    assert "guests.py" in failed.error.traceback and "_hosted" not in failed.error.traceback
    assert fine.outcome == "finished"
    assert list(count(guests, "close").values()) == [1, 1]


def test_a_bad_action_names_the_seat_and_never_reaches_the_environment(guests):
    [result] = run(WALK, actors={"agent": trialyard.policy(lambda observation: 2)})
    assert '"agent" sent a bad action: expected a whole number from 0 to 1' in result.error.message
    assert not count(guests, "step")


def test_seed_zero_options_and_arguments_arrive():
    [result] = run(WALK, args={"length": 5}, settings={"environment.config.wind": "north"})
    assert result.ticks == 5
    assert first_info(result).items() >= {"seed": 0, "options": {"wind": "north"}}.items()


async def test_more_trials_are_open_at_once_than_instances_are_kept():
    everyone = asyncio.Barrier(600)

    @trialyard.policy
    async def sociable(observation):
        await everyone.wait()
        return 0

    async with trialyard.Orchestrator(record=False) as yard:
        options = {"actors": {"agent": sociable}, "args": {"length": 1}}
        results = [r async for r in yard.run(WALK, trials=600, parallel=600, **options)]
    assert Counter(result.outcome for result in results) == {"finished": 600}


@pytest.mark.process
def test_processes_run_side_by_side_with_global_randomness_seeded():
    isolated = {"environment.isolation": "process"}
    infos = list(map(first_info, run("gymnasium:guests:LonelyWalk", trials=2, settings=isolated)))
    assert len({os.getpid(), *(info["pid"] for info in infos)}) == 3
    assert [info["luck"] for info in infos] == [random.Random(seed).random() for seed in (0, 1)]
    for info in infos:
        with pytest.raises(ProcessLookupError):
            os.kill(info["pid"], 0)


@pytest.mark.process
def test_a_stuck_process_is_killed_and_a_dead_one_is_a_lost_connection():
    hang = {"settings": {**HANG, "environment.response_timeout": DEADLINE}}
    die = {"settings": {"environment.config.exit": True}}
    isolated = {"environment.isolation": "process"}
    stuck, dead, fine = run(WALK, trials=[hang, die, {}], parallel=1, settings=isolated)
    assert (stuck.error.kind, dead.error.kind, fine.outcome) == (
        "timeout",
        "connection",
        "finished",
    )
    assert "status 7" in dead.error.message
    with pytest.raises(ProcessLookupError):
        os.kill(first_info(stuck)["pid"], 0)
