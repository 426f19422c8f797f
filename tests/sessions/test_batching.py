import asyncio
import copy
import gc
import threading

import numpy as np
import pytest
from google.protobuf.wrappers_pb2 import StringValue

import trialyard
from trialyard import records
from trialyard._sessions import batching, watchdog
from trialyard.testing import MockActorSession


@pytest.fixture
async def yard(gymhall):
    async with trialyard.Orchestrator(gymhall, record=False) as opened:
        yield opened
    assert not any(each.queues for each in gc.get_objects() if type(each) is batching.Batcher)


async def play(yard, actor, trials, **changes):
    run = yard.run(
        actors={"ana": actor}, trials=trials, parallel=trials, seed=0, transitions=True, **changes
    )
    return sorted([result async for result in run], key=lambda result: result.seed)


def actions(result):
    assert result.error is None
    return [row.action for row in result.transitions()]


@pytest.mark.parametrize(
    ("trials", "limit", "expected"), [(1, 64, {1}), (10, 64, {10}), (12, 4, {4}), (3, 1, {1})]
)
async def test_all_that_wait_go_in_one_call_up_to_the_limit(yard, trials, limit, expected):
    sizes = []

    @trialyard.policy(batch=limit)
    def double(observations):
        sizes.append(len(observations))
        return np.array(observations) * 2

    results = await play(yard, double, trials, settings={"environment.config.ticks": 3})
    assert list(map(actions, results)) == [[0, 2, 4]] * trials
    assert (set(sizes), sum(sizes)) == (expected, 3 * trials)


async def test_each_trial_gets_its_own_answer_and_notes_the_weights(gymhall, tmp_path, at):
    async with trialyard.Orchestrator(gymhall, store=tmp_path / "trials.db") as yard:
        await yard.publish("net", "red")
        results = await play(yard, f"crowd{at}", 40)
    for result in results:
        assert actions(result) == [["red", 0, result.id], ["red", 1, result.id]]
    assert max(row.action_info["batch"] for each in results for row in each.transitions()) == 16
    with records.open(tmp_path / "trials.db") as store:
        noted = [{"participant": "ana", "name": "net", "version": 1, "tick": 0}]
        assert [each.weights for each in store.trials()] == [noted] * 40


async def test_a_batch_never_holds_the_sessions_of_two_orchestrators(gymhall, at):
    async def alone(word):
        async with trialyard.Orchestrator(gymhall, record=False) as yard:
            await yard.publish("net", word)
            results = await play(yard, f"crowd{at}", 4, settings={"environment.config.ticks": 20})
        assert {action[0] for each in results for action in actions(each)} == {word}

    await asyncio.gather(alone("red"), alone("blue"))


async def test_an_exception_fails_the_trials_of_its_batch_and_no_others(yard):
    doomed = []

    @trialyard.policy(batch=3)
    def brittle(observations, sessions):
        if not doomed:
            doomed.extend(each.get_trial_id() for each in sessions)
            raise ValueError("Out of memory.")
        return observations

    results = await play(yard, brittle, 8)
    failed = [each for each in results if each.error]
    assert ([each.id for each in failed], len(doomed)) == (doomed, 3)
    for each in failed:
        assert (each.error.message, each.error.tick) == ("ValueError: Out of memory.", 0)
        assert each.error.traceback.count("File ") == 1
        assert 'raise ValueError("Out of memory.")' in each.error.traceback


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ([1], "It was given 2, and returned 1."),
        (None, "returns a list with one action for each observation, not None"),
        ("ab", "not 'ab'"),
        (np.int64(1), "returns a list"),
    ],
)
async def test_a_wrong_answer_fails_its_batch(yard, answer, complaint):
    results = await play(yard, trialyard.policy(lambda observations: answer, batch=2), 2)
    assert [complaint in each.error.message for each in results] == [True, True]


async def test_a_bad_action_fails_only_its_own_trial(yard):
    @trialyard.policy(batch=8)
    def sloppy(observations):
        return [{0} if (place, seen) == (1, 0) else seen for place, seen in enumerate(observations)]

    results = await play(yard, sloppy, 3)
    assert [each.outcome for each in results] == ["finished", "failed", "finished"]
    assert "cannot hold a set" in results[1].error.message


class Gate:
    """A batched policy whose calls wait to be let through."""

    def __init__(self):
        self.calls, self.open = asyncio.Queue(), asyncio.Event()
        self.policy = trialyard.policy(self.decide, batch=8)

    async def decide(self, observations, sessions):
        self.calls.put_nowait([each.get_trial_id() for each in sessions])
        await self.open.wait()
        return observations

    async def until_waiting(self, count):
        while sum(len(queue.waiting) for queue in self.policy._batcher.queues.values()) != count:
            await asyncio.sleep(0)


async def test_the_next_batch_gathers_during_a_call_without_those_that_have_ended(yard):
    gate = Gate()
    first = await yard.start(actors={"ana": gate.policy}, trial_id="first")
    assert await gate.calls.get() == ["first"]
    later = [await yard.start(actors={"ana": gate.policy}, trial_id=name) for name in "abc"]
    await gate.until_waiting(3)
    later[1].stop(hard=True)
    gate.open.set()
    assert await gate.calls.get() == ["a", "c", "first"]
    assert [(await each).outcome for each in (first, *later[:2])] == [*["finished"] * 2, "stopped"]


async def test_a_call_that_nobody_waits_for_any_more_is_cancelled(yard):
    gate = Gate()
    first = await yard.start(actors={"ana": gate.policy})
    await gate.calls.get()
    second = await yard.start(actors={"ana": gate.policy})
    await gate.until_waiting(1)
    first.stop(hard=True)
    assert await gate.calls.get() == [second.id]
    gate.open.set()
    assert (await second).outcome == "finished"


async def test_an_answer_for_a_closed_tick_is_never_taken_for_the_next(yard):
    gate = Gate()
    paced = {"tick_interval": 0.01, "environment.config.ticks": 10**6}
    trial = await yard.start(actors={"ana": gate.policy}, settings=paced)
    ticks = []
    trial._live.sinks.append(lambda tick, _: ticks.append(tick))
    while len(ticks) < 3:
        await asyncio.sleep(0.005)
    gate.open.set()
    while not any(tick.actions[0] for tick in ticks):
        await asyncio.sleep(0.005)
    trial.stop(hard=True)
    acted = [tick for tick in ticks if tick.actions[0]]
    assert [each.actions[0] for each in acted] == [each.observations.payloads[0] for each in acted]


async def test_a_blocking_policy_runs_on_a_thread():
    threads = set()

    @trialyard.policy(batch=4)
    def slow(observations):
        threads.add(threading.current_thread())
        return observations

    async with MockActorSession(lambda session: slow._play(session, blocking=True)) as mock:
        assert await mock.observe(7) == 7
    assert threading.current_thread() not in threads


async def test_a_call_that_blocks_the_loop_is_reported(yard, monkeypatch):
    reported = threading.Event()
    monkeypatch.setattr(watchdog, "BLOCKED_SECONDS", 0.02)
    monkeypatch.setattr(watchdog.log, "warning", lambda *words, extra: reported.set())

    @trialyard.policy(batch=4)
    def stuck(observations):
        return [reported.wait(60)] * len(observations)

    assert actions((await play(yard, stuck, 1))[0]) == [True, True]


async def test_mock_sessions_share_batches_and_lose_no_news():
    endings, called, release = [], asyncio.Event(), asyncio.Event()

    @trialyard.policy(batch=4, on_end=lambda observation: endings.append(observation))
    async def patient(observations, sessions):
        called.set()
        await release.wait()
        return [[len(observations), each.reward, len(each.messages)] for each in sessions]

    async with (
        MockActorSession(patient, patience=0) as ana,
        MockActorSession(patient, patience=0) as bo,
    ):
        ana.reward(2.0)
        asked = asyncio.gather(ana.observe(0), bo.observe(0))
        await called.wait()
        ana.send_message(StringValue(value="Meanwhile"))
        await asyncio.sleep(0.01)
        release.set()
        assert await asked == [[2, 2.0, 0], [2, 0.0, 0]]
        assert await ana.observe(1) == [1, 0.0, 1]
        await ana.end("over")
    assert endings == ["over"]


async def test_a_policy_can_be_copied_while_it_plays():
    echo = trialyard.policy(lambda observations: observations, batch=2)
    async with MockActorSession(echo) as first:
        assert await first.observe(1) == 1
        async with MockActorSession(copy.deepcopy(echo)) as second:
            assert await second.observe(2) == 2


async def test_a_failure_keeps_its_cause(yard):
    @trialyard.policy(batch=2)
    def careless(observations):
        try:
            return {}["weights"]
        except KeyError:
            return next(iter([]))

    for result in await play(yard, careless, 2):
        assert result.error.message == "RuntimeError: coroutine raised StopIteration"
        assert "KeyError: 'weights'" in result.error.traceback


async def test_a_mock_session_reports_a_crash():
    async with MockActorSession(trialyard.policy(lambda observations: 1 / 0, batch=2)) as mock:
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            await mock.observe(0)


def test_mistakes():
    for size in (0, -1, True, 2.5, "8"):
        with pytest.raises(trialyard.UsageError, match="batch is a whole number from 1"):
            trialyard.policy(batch=size)(len)
    with pytest.raises(trialyard.UsageError, match=r"\(observations\) or \(observations, sess"):
        trialyard.policy(batch=2)(lambda: None)
