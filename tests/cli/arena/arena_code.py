"""Each actor is paid what it asks for."""

import asyncio
import itertools
import os
import sys
import time

import trialyard

calls = itertools.count()


async def pay(session):
    names = [actor.actor_name for actor in session.get_active_actors()]
    tick = 0
    session.start([("*", tick)])
    async for event in session.all_events():
        if event.actions:
            tick += 1
            for name, played in zip(names, event.actions, strict=True):
                if played.action:
                    session.add_reward(played.action["ask"], 1.0, [name])
            send = session.end if tick == session.config.ticks else session.produce_observations
            send([("*", tick)])


@trialyard.policy
def steady(tick):
    return {"ask": 1}


@trialyard.policy
def seeded(tick, session):
    return {"ask": session.rng.randint(0, 1000)}


@trialyard.policy
def lavish(tick):
    return {"ask": 1e308}


@trialyard.policy
def noisy(tick):
    print("from Python")
    os.write(1, b"from C\n")
    return {"ask": 1}


@trialyard.policy
def picky(tick):
    """Fails in every other trial of a process."""
    if tick == 1 and next(calls) % 2 == 0:
        raise ValueError("[/bold] \x1b[2J will not do")
    return {"ask": 2}


@trialyard.policy
def forgetful(tick):
    return {"ask": 1, "notes": [0, next(calls) if tick == 2 else 0]}


@trialyard.policy
def shuffled(tick):
    """Always the same mapping, written in another order."""
    pairs = [("ask", 1), ("a", float("nan")), ("b", 2)]
    return dict(pairs[:: 1 if next(calls) % 2 else -1])


@trialyard.policy
def herald(tick):
    if tick == 1:
        print("under way", file=sys.stderr)
    return {"ask": 1}


@trialyard.policy
async def idle(tick):
    print("under way", file=sys.stderr)
    await asyncio.Event().wait()


@trialyard.policy
def frozen(tick):
    print("under way", file=sys.stderr)
    time.sleep(1000)


@trialyard.policy
def chatty(tick):
    print("x" * 100_000)
    return {"ask": 1}
