"""Participants that stop at tick 1 until the test lets them go on. Files in FLAGS set the order."""

import asyncio
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import trialyard


def _flag(session, name):
    return Path(os.environ["FLAGS"], f"{session.get_trial_id()}.{name}")


def _is_held(tick, session):
    if tick != 1:
        return False
    _flag(session, "held").touch()
    return not _flag(session, "free").exists()


async def tally(session):
    """Pays each actor 1 for each action."""
    names = [actor.actor_name for actor in session.get_active_actors()]
    session.start([("*", 0)])
    async for event in session.all_events():
        for each in event.actions:
            if each.action:
                session.add_reward(1.0, 1.0, [names[each.actor_index]])
        if event.actions:
            session.produce_observations([("*", event.actions[0].tick_id + 1)])


async def runaway(session):
    """Never reads an action."""
    session.start([("*", 0)])
    while not session.is_trial_over():
        session.produce_observations([("*", 1)])
        await asyncio.sleep(0.002)


@trialyard.policy
def steady(tick):
    return 1


@trialyard.policy
async def waits(tick, session):
    while _is_held(tick, session):
        await asyncio.sleep(0.01)
    return 1


@trialyard.policy
def blocks(tick, session):
    while _is_held(tick, session):
        time.sleep(0.01)
    return 1


@trialyard.policy
def dawdles(tick):
    time.sleep(1.6 if tick == 1 else 0)
    return 1


@trialyard.policy
def raises(tick):
    raise ValueError("no move")


@trialyard.policy
def interrupts(tick):
    raise KeyboardInterrupt("enough")


@trialyard.policy
async def exits_in_a_task(tick):
    async def leave():
        raise SystemExit(3)

    await asyncio.create_task(leave())


@trialyard.policy
async def stubborn(tick, session):
    while _is_held(tick, session):
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(0.01)
    return 1


@trialyard.policy
def forks(tick):
    """Acts only if a child of its process is open to Ctrl-C."""
    if not (child := os.fork()):
        os._exit(
            signal.getsignal(signal.SIGINT) not in (signal.default_int_handler, signal.SIG_IGN)
        )
    assert os.waitpid(child, 0)[1] == 0
    return 1


async def quits(session):
    session.start()
