"""The code of the project that the tests of sources write."""

import asyncio

import trialyard

calls = []


async def room(session):
    session.start([("*", None)])
    async for event in session.all_events():
        if event.actions:
            session.produce_observations([("*", None)])


async def reader(session):
    session.start()
    async for event in session.all_events():
        if event.observation:
            session.do_action([signal.text for signal in event.signals])


async def unreliable():
    calls.append("called")
    if len(calls) == 1:
        raise ConnectionError("no line")
    return [trialyard.Signal("rain", "met", {"mm": 3}), {"text": "secret", "to": ["bo"]}]


async def ticker():
    try:
        yield "one"
        yield ["two", "three"]
        await asyncio.Event().wait()
    finally:
        calls.append("closed")


async def flood():
    for number in range(1200):
        yield str(number)


async def confused():
    return 42
