"""Small environments that each try one thing on the web page."""

import numpy as np
from google.protobuf.wrappers_pb2 import StringValue

import trialyard

MARKUP = "<img src=x onerror=ran()><script>ran()</script>"
SCRIPTED_PICTURE = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9" onload="ran()">'
    '<script>ran()</script><circle cx="4" cy="4" r="3"/></svg>'
)


async def talk(session):
    session.start([("*", "Welcome. What would you like?")])
    async for event in session.all_events():
        if event.actions:
            session.produce_observations([("*", f"You asked for {event.actions[0].action}. More?")])


async def echo(session):
    session.start([("*", "Say what you would like to see.")])
    async for event in session.all_events():
        if event.actions:
            session.produce_observations([("*", event.actions[0].action)])


async def tour(session):
    """A conversation that has a picture."""
    session.set_picture(lambda: SCRIPTED_PICTURE, public=True)
    await talk(session)


async def counter(session):
    session.start([("*", session.config)])
    async for event in session.all_events():
        if event.actions:
            session.end([("*", event.actions[0].action)])


async def race(session):
    seen = [("*", {"track": np.full((32, 48, 3), 90, np.uint8)})]
    session.start(seen)
    async for event in session.all_events():
        if event.actions:
            session.add_reward(1, 1, to=["ana"])
            session.add_reward(2, 1, to=["bo"])
            session.produce_observations(seen)


async def cards(session):
    """All that ana must not learn is marked SECRET."""

    def draw(seat=None):
        shown = "the queen" if seat == "ana" else "SECRET picture"
        return f'<svg viewBox="0 0 99 20"><text y="15">{shown}</text></svg>'

    hands = [("ana", {"hand": "the queen"}), ("bo", {"hand": "SECRET hand"})]
    session.set_picture(draw)
    session.start(hands)
    session.set_state({"deck": "SECRET state"})
    async for event in session.all_events():
        if event.actions:
            session.send_message(StringValue(value="SECRET message"), to=["bo"])
            session.send_message(StringValue(value="Well played"), to=["ana"])
            session.add_reward(7654321, 1, to=["bo"], user_data=StringValue(value="SECRET reason"))
            session.produce_observations(hands)


async def corridor(session):
    """It shows the latest action, an image and a board, and keeps its picture to itself."""

    def seen(last):
        camera = np.full((40, 48, 3), 200, "uint8")
        return [("*", {"last": last, "camera": camera, "board": ". X .\nO . ."})]

    session.set_picture(lambda: SCRIPTED_PICTURE)
    session.start(seen("nothing"))
    async for event in session.all_events():
        if event.actions:
            session.produce_observations(seen(event.actions[0].action))


async def markup(session):
    seen = [("*", {MARKUP: [MARKUP, {"text": f"{MARKUP}\n  {MARKUP}"}]})]
    session.set_picture(lambda: SCRIPTED_PICTURE, public=True)
    session.start(seen)
    session.set_state({MARKUP: MARKUP})
    async for event in session.all_events():
        if event.actions:
            session.send_message(StringValue(value=MARKUP), to=["*"])
            session.produce_observations(seen)


@trialyard.policy
def parrot(observation):
    return "tea"


@trialyard.policy
def plotter(observation, session):
    if session.get_tick_id() == 2:
        raise ValueError("SECRET error")
    return "SECRET action"


@trialyard.policy
def clumsy(observation, session):
    if session.get_tick_id() == 2:
        raise ValueError(MARKUP)
    return MARKUP
