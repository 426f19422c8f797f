"""Calls that block share one loop, and code that blocks that loop is named."""

import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import trialyard
from plain_parts import one_tick
from trialyard.adapters import as_trl_environment


def test_blocking_calls_from_many_threads_share_one_loop():
    loops, together = [], threading.Barrier(4)

    async def noting(session):
        loops.append(asyncio.get_running_loop())
        await one_tick(session)

    trial = {"environment": noting, "actors": {"ana": trialyard.policy(abs)}, "record": False}

    def call(number):
        together.wait()
        return trialyard.run(**trial) if number % 2 else as_trl_environment(**trial)().reset()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(call, range(4)))
    assert (len(loops), len(set(loops))) == (4, 1)


@pytest.mark.process
@pytest.mark.parametrize("workers", [None, 2])
def test_an_exit_in_a_task_of_the_users_own_fails_only_its_trial(workers):
    async def leave():
        raise SystemExit(3)

    async def leaving(session):
        session.start([("*", 0)])
        if session.seed == 0:
            await asyncio.create_task(leave())
        session.end([("*", 1)])

    trial = {"environment": leaving, "actors": {"ana": trialyard.policy(abs)}, "record": False}
    failed, *others = trialyard.run(**trial, trials=3, seed=0, workers=workers)
    assert (failed.error.kind, failed.error.participant) == ("code", "env")
    assert [each.outcome for each in others] == ["finished"] * 2


def test_code_that_blocks_the_loop_is_reported_by_name_and_line(caplog):
    reported = threading.Event()

    @trialyard.policy
    def stubborn(observation):
        return reported.wait(60)

    def note(record):
        reported.set()
        return True

    caplog.handler.addFilter(note)
    with caplog.at_level(logging.WARNING, "trialyard"):
        (result,) = trialyard.run(environment=one_tick, actors={"ana": stubborn}, record=False)
    caplog.handler.removeFilter(note)
    line = stubborn.__wrapped__.__code__.co_firstlineno + 2
    assert result.outcome == "finished"
    assert f'"ana" is blocking every trial in this process, at {__file__}:{line}.' in caplog.text
