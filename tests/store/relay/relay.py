"""Two runners take turns, and a camera films the first two ticks."""

import asyncio
import os
import signal

import numpy as np
from relay_pb2 import RUN, Cheer, Stride, Track

import trialyard

RUNNERS = ["ana", "bo"]


async def relay(session):
    rules, strides = session.config, []

    def track():
        metres = sum(stride.length for stride in strides)
        return Track(metres=metres, strides=strides[-1:], wind={"north": 0.5}, baton=b"\xff")

    def picture():
        return {"pixels": np.full((2, 2), len(strides), np.uint8)}

    def turn():
        filming = [("cam", picture())] if len(strides) < 2 else []
        runner = RUNNERS[len(strides) % 2]
        return [("runner.*", track()), *filming], [runner, *(name for name, _ in filming)]

    session.set_picture(lambda: f"<svg><text>{len(strides)}</text></svg>")
    observations, acting = turn()
    session.start(observations, acting=acting, choices={"ana": {"length": [1, 2]}})
    async for event in session.all_events():
        if not event.actions:
            continue
        tick = len(strides)
        if rules.HasField("fall_at") and tick == rules.fall_at:
            raise RuntimeError("The baton fell.")
        if rules.HasField("crash_at") and tick == rules.crash_at:
            await asyncio.sleep(1)  # the longest that a tick may wait for the disk
            os.kill(os.getpid(), signal.SIGKILL)
        strides.append(event.actions[tick % 2].action)
        session.add_reward(strides[-1].length, 1.0, [RUNNERS[tick % 2]])
        session.set_state({"leg": tick})
        if tick == 1:
            session.send_message(Cheer(words="Go!"), ["ana"])
            session.dismiss("cam", picture(), truncated=True)
        if len(strides) < rules.ticks:
            observations, acting = turn()
            session.produce_observations(observations, acting=acting, info={"*": {"leg": tick}})
        else:
            session.add_reward(1.0, 0.5, ["ana", "cam"], tick_id=0, user_data=Cheer(words="Style"))
            session.end([("runner.*", track())])


@trialyard.policy
def steady(observation):
    return Stride(length=1), {"logp": -0.25}


@trialyard.policy
async def bold(observation, session):
    return Stride(length=(await session.fetch("legs"))["length"], gait=RUN, then=Stride(length=1))


@trialyard.policy
def panning(observation):
    return {"angle": np.array([0.5, 1.5], np.float32)}
