"""One tick, in which each actor is paid its bid, and ana a bonus too."""

import asyncio
import os
import sys

import trialyard


async def auction(session):
    session.start([("*", session.seed)])
    async for event in session.all_events():
        if event.actions:
            if session.seed == session.config.breaks_on:
                raise ValueError("the hammer broke")
            for actor, played in zip(session.get_active_actors(), event.actions, strict=True):
                session.add_reward(played.action or 0, 1.0, [actor.actor_name])
            session.add_reward(session.config.bonus, 1.0, ["ana"])
            session.end([("*", session.seed)])


@trialyard.policy
def bid(seed, session):
    return session.config.amount


@trialyard.policy
def seeded(seed):
    return seed


@trialyard.policy
def broken(seed):
    raise ValueError("no bid")


@trialyard.policy
async def gated(seed):
    if str(seed) == os.environ.get("HANG_AT_SEED"):
        print("hanging", file=sys.stderr)
        await asyncio.Event().wait()
    return seed


async def prizes(session):
    session.start([("red", 1), ("blue.*", 2), ("clerk", 3)])
    async for event in session.all_events():
        if event.actions:
            session.add_reward(1, 1.0, ["red"])
            session.add_reward(5, 1.0, ["blue.*"])
            session.end([("*", 0)])
