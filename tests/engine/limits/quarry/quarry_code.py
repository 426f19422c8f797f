"""Participants that send too much. The sizes suit a message limit of 1 MiB."""

import asyncio
import threading

from google.protobuf.wrappers_pb2 import BytesValue

import trialyard

TOO_MUCH, JUST_FITS = bytes(8 * 2**20), bytes(2**20 - 100)


def nested():
    value = []
    for _ in range(100_000):
        value = [value]
    return value


def repeat(count, send):
    for _ in range(count):
        send()


def load(size):
    return BytesValue(value=size)


async def never():
    await asyncio.Event().wait()


EXCESSES = {
    "none": lambda s: None,
    "observation": lambda s: s.produce_observations([("*", TOO_MUCH)]),
    "set": lambda s: s.produce_observations([(name, JUST_FITS) for name in ("ana", "bo", "cy")]),
    "info": lambda s: s.produce_observations([("*", 0)], info={"ana": {"bulk": TOO_MUCH}}),
    "dismissal": lambda s: s.dismiss("ana", TOO_MUCH),
    "state": lambda s: s.set_state(TOO_MUCH),
    "message": lambda s: s.send_message(load(TOO_MUCH), ["ana"]),
    "user_data": lambda s: s.add_reward(1, 1, ["ana"], user_data=load(TOO_MUCH)),
    "pile": lambda s: repeat(8, lambda: s.add_reward(1, 1, ["ana"], user_data=load(JUST_FITS))),
    "rewards": lambda s: repeat(10**9, lambda: s.add_reward(1, 1, ["ana"])),
    "messages": lambda s: repeat(10**9, lambda: s.send_message(load(b""), ["ana"])),
    "nesting": lambda s: s.set_state(nested()),
    "picture": lambda s: s.set_picture(lambda: f"<svg>{' ' * 2**23}</svg>"),
    "drawing": lambda s: s.set_picture(never),
}


async def pit(session):
    session.start([("*", JUST_FITS if session.config.excess == "shared" else 0)])
    async for event in session.all_events():
        if event.actions:
            EXCESSES.get(session.config.excess, EXCESSES["none"])(session)
            tick = event.actions[0].tick_id + 1
            if session.config.excess == "neglect" and tick < 10:
                session.produce_observations([("ana", 0)], acting=["ana"])
            else:
                over = tick == session.config.ticks
                (session.end if over else session.produce_observations)([("*", 0)])


@trialyard.policy
def calm(observation):
    return 0


@trialyard.policy
def heavy(observation):
    return TOO_MUCH


@trialyard.policy
def wordy(observation):
    return 0, {"thoughts": TOO_MUCH}


@trialyard.policy
def full(observation):
    return JUST_FITS


@trialyard.policy
def listener(observation, session):
    return [each.text for each in session.signals]


@trialyard.policy
async def absent(observation):
    await never()


@trialyard.policy
def stuck(observation):
    threading.Event().wait()
