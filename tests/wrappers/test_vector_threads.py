"""Where the hosted copies of `as_vector_env` run, and the deadlines that they keep there."""

import importlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from math import inf

import numpy as np
import pytest

from trialyard._hosted.vector import instances as row_instances
from trialyard.adapters import TrialFailed, as_gymnasium, as_vector_env
from vector_games import Count
from waiting import DEADLINE, PATIENCE

MOODY = "gymnasium:guests:MoodyWalk"
HURRIED = {"environment.response_timeout": DEADLINE}
STAY, WAIT = np.zeros(3, int), np.ones(3, int)

each_pace = pytest.mark.parametrize("is_quick", [False, True], ids=["slow", "quick"])


@pytest.fixture
def guests(make, monkeypatch):
    module = importlib.import_module("guests")
    monkeypatch.setattr(module, "CALLS", [])
    monkeypatch.setattr(module, "STUCK", threading.Event())
    monkeypatch.setattr(module, "GO_ON", go_on := threading.Event())
    yield module
    go_on.set()


@pytest.fixture
def judge(monkeypatch):
    """Has steps count as quick or as slow, whatever the speed of this machine."""
    monkeypatch.setattr(row_instances, "_SECONDS_FOR_A_QUICK_BUILD", inf)
    name = "_SECONDS_FOR_A_QUICK_STEP"
    return lambda is_quick: monkeypatch.setattr(row_instances, name, inf if is_quick else -1)


@pytest.fixture
def settled(make, guests, judge):
    """Makes three copies that are past the decision, and at the start of long episodes."""

    def made(is_quick, **keywords):
        judge(is_quick)
        envs = make(as_vector_env, MOODY, 3, args={"length": 99}, **keywords)
        envs.reset(seed=0)
        for _ in range(8):
            envs.step(STAY)
        envs.reset(seed=0)
        assert len(latest_threads(guests)) == (1 if is_quick else 3)
        return envs

    return made


def latest_threads(guests):
    calls = [thread for call, _, thread in guests.CALLS if call in ("reset", "step")]
    return set(calls[-3:])


def assert_each_kept_to_one_thread(guests):
    built = [(each, thread) for call, each, thread in guests.CALLS if call == "build"]
    closed = [(each, thread) for call, each, thread in guests.CALLS if call == "close"]
    assert len(built) == len(closed)
    assert set(built) == set(closed) == {(each, thread) for _, each, thread in guests.CALLS}


def join_threads(guests):
    for _, _, thread in guests.CALLS.copy():
        thread.join()


def test_the_first_steps_overlap(make, guests, monkeypatch):
    monkeypatch.setattr(guests.MoodyWalk, "meeting", threading.Barrier(3, timeout=60))
    envs = make(as_vector_env, MOODY, 3)
    envs.reset(seed=0)
    assert envs.step(WAIT)[0].tolist() == [1, 1, 1]


@each_pace
def test_the_decision_is_made_once(settled, guests, judge, monkeypatch, is_quick):
    envs = settled(is_quick)
    threads = latest_threads(guests)
    judge(not is_quick)
    guests.CALLS.clear()
    for _ in range(250):
        envs.step(STAY)
    assert {(call, thread) for call, _, thread in guests.CALLS} == {
        (call, thread) for call in ("reset", "step") for thread in threads
    }
    monkeypatch.setattr(guests.MoodyWalk, "meeting", threading.Barrier(len(threads), timeout=60))
    assert envs.step(WAIT)[0].tolist() == [51, 51, 51]


def test_copies_come_to_share_a_thread_one_by_one_and_keep_their_rows(make, guests, judge):
    judge(True)
    envs = make(as_vector_env, MOODY, 3, args={"length": 99})
    envs.reset(seed=0)
    for _ in range(8):
        envs.step(STAY)
    for row, expected in ((2, [9, 9, 1]), (0, [1, 10, 2]), (1, [2, 1, 3])):
        envs.reset(options={"reset_mask": np.arange(3) == row})
        assert envs.step(STAY)[0].tolist() == expected
    assert len(latest_threads(guests)) == 1


@each_pace
def test_an_instance_keeps_to_one_thread_whoever_calls(settled, guests, is_quick):
    envs = settled(is_quick)
    with ThreadPoolExecutor(1) as other:
        other.submit(envs.step, STAY).result()
        envs.step(STAY)
        other.submit(envs.close).result()
    assert_each_kept_to_one_thread(guests)
    join_threads(guests)


def test_a_class_that_asks_for_one_thread_has_all_its_instances_there(make, guests):
    envs = make(as_vector_env, "gymnasium:guests:BoundWalk", 3)
    envs.reset(seed=0)
    del guests.CALLS[:-3]
    for _ in range(12):
        envs.step(STAY)
    envs.close()
    assert len({thread for _, _, thread in guests.CALLS}) == 1


@each_pace
def test_a_stuck_step_meets_its_deadline_and_is_left_behind(settled, guests, is_quick):
    envs = settled(is_quick, settings=HURRIED)
    with pytest.raises(TrialFailed, match=f"within {DEADLINE} s") as raised:
        envs.step(np.array([0, 1, 0]))
    assert (raised.value.failure.kind, raised.value.failure.tick) == ("timeout", 0)
    envs.reset()
    assert envs.step(STAY)[0].tolist() == [1, 1, 1]
    guests.GO_ON.set()
    assert envs.step(STAY)[0].tolist() == [2, 2, 2]
    envs.close()
    join_threads(guests)
    assert_each_kept_to_one_thread(guests)


def test_steps_that_turn_slow_each_have_the_whole_deadline(settled, guests, monkeypatch):
    class Clock:
        """Only a step moves it: by part of the deadline. The step then waits until it is read."""

        now, was_read = 0, threading.Event()

        def __call__(self):
            now = self.now
            self.was_read.set()
            return now

        def wait(self):
            self.now += 0.4 * DEADLINE
            self.was_read.clear()
            assert self.was_read.wait(PATIENCE)

    monkeypatch.setattr(row_instances, "monotonic", clock := Clock())
    envs = settled(True, settings=HURRIED)
    monkeypatch.setattr(guests.MoodyWalk, "meeting", clock)
    assert envs.step(WAIT)[0].tolist() == [1, 1, 1]


@each_pace
def test_ctrl_c_leaves_a_stuck_step_behind(settled, guests, is_quick):
    def interrupt():
        guests.STUCK.wait()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    envs = settled(is_quick)
    envs.reset(options={"hang": True})
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        envs.step(STAY)
    envs.reset()
    assert envs.step(STAY)[0].tolist() == [1, 1, 1]


@pytest.mark.parametrize("options", [{"crash": True}, {"hang": True}], ids=["crash", "hang"])
def test_a_failure_reads_as_that_of_a_single_trial(make, settled, options):
    single, failures = make(as_gymnasium, MOODY, settings=HURRIED), []
    for env, action in ((single, 0), (settled(True, settings=HURRIED), STAY)):
        env.reset(options=options)
        with pytest.raises(TrialFailed) as raised:
            env.step(action)
        failures.append((str(raised.value), raised.value.failure.kind))
    assert failures[0] == failures[1]


def test_a_stuck_vector_class_meets_its_deadline(guests):
    class Stuck(Count):
        def step(self, actions):
            if actions["ana"].any():
                guests.GO_ON.wait()
            return super().step(actions)

    keywords = {"actors": {"ana": "random"}, "action_bounds": {"": (0, 1)}, "settings": HURRIED}
    envs = as_vector_env(None, 3, environment=Stuck, record=False, **keywords)
    envs.reset(seed=0)
    with pytest.raises(TrialFailed, match=f"within {DEADLINE} s"):
        envs.step(WAIT)
    envs.reset(seed=0)
    assert envs.step(STAY)[1].tolist() == [0, 0, 0]
    envs.close()
