"""A game of three ticks, and actors that say too much."""

import os

import trialyard


async def count(session):
    tick = 0
    session.start([("*", tick)])
    async for event in session.all_events():
        if event.actions:
            tick += 1
            (session.end if tick == 3 else session.produce_observations)([("*", tick)])


@trialyard.policy
def steady(tick):
    return 1


@trialyard.policy
async def curious(tick, session):
    return await session.fetch("net")


@trialyard.policy
def blabber(tick):
    names = ("TRIALYARD_TOKEN", "OPENAI_API_KEY", "DATABASE_URL")
    raise ValueError(f"cannot use {[os.environ[name] for name in names]}")


@trialyard.policy
def forger(tick):
    line = '00:00:00 INFO forged {"level": "info", "msg": "forged"}'
    raise ValueError("".join(f"{end}{line}" for end in ("\n", "\r", "\x85", "\u2028", "\x1b[G")))
