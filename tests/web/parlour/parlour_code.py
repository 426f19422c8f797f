import asyncio

import numpy
from parlour_pb2 import HEARTS, Move, Seen, Tree

import trialyard

INFO = {"depth": [1, 2.5, None, {"é": True}]}


async def count(session):
    """Everyone earns what they add. What the first seat says makes things go wrong."""
    total, left = 0, session.config.ticks
    session.start()
    session.add_reward(session.config.welcome, 1.0, ["*"])
    session.set_state({"secret": 42})
    first = [("*", Seen(seed=session.seed))]
    (session.produce_observations if left else session.end)(first, info={"*": INFO})
    async for event in session.all_events():
        if not event.actions:
            continue
        moves = [each.action or Move() for each in event.actions]
        if moves[0].say == "crash":
            raise RuntimeError("the table collapsed")
        await asyncio.sleep({"hang": 3600, "dawdle": 0.2}.get(moves[0].say, 0))
        for name, move in zip(["ana", "bo"], moves, strict=True):
            session.add_reward(move.add, 1.0, [name])
            total += move.add
        left -= 1
        seen = [("*", Seen(total=total, seed=session.seed))]
        (session.produce_observations if left else session.end)(seen, info={"*": INFO})


async def turns(session):
    """Ana, bo, ana, bo. Each move pays both 1, and the last costs the one who waits 10."""
    choices = {"*": {"add": [1, 2]}}
    session.start([("*", Seen())], acting=["ana"], choices=choices)
    made = 0
    async for event in session.all_events():
        if event.actions:
            made += 1
            session.add_reward(1.0, 1.0, ["*"])
            session.send_message(Move(say=f"move {made}"), ["*"])
            seen = [("*", Seen(total=made))]
            if made < 4:
                session.produce_observations(
                    seen, acting=[["ana", "bo"][made % 2]], choices=choices
                )
            else:
                session.add_reward(-10.0, 1.0, ["ana"])
                session.end(seen)


async def knockout(session):
    """Ana is out after one tick, and bo plays two more."""
    session.start([("*", Seen())])
    made = 0
    async for event in session.all_events():
        if event.actions:
            made += 1
            if made == 1:
                session.add_reward(-1.0, 1.0, ["ana"])
                session.dismiss("ana", Seen(total=-1))
            (session.produce_observations if made < 3 else session.end)([("*", Seen(total=made))])


async def cards(session):
    choices = {"*": {"play.suit": [HEARTS], "play.ranks": [1, 2, 3]}}
    session.start([("*", Tree())], choices=choices)
    async for event in session.all_events():
        if event.actions:
            session.add_reward(1.0, 1.0, ["*"])
            session.produce_observations([("*", event.actions[0].action.plant)], choices=choices)


async def mirror(session):
    session.start([("*", numpy.array([1.5, numpy.inf]))])
    async for event in session.all_events():
        if event.actions:
            session.produce_observations([("*", event.actions[0].action)])


@trialyard.policy
def one(observation):
    return Move(add=1)
