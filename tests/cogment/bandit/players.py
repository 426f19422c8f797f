"""Serves a bandit with three arms, and a gambler who plays by the registry's latest model."""

import asyncio
import json

import cog_settings
from google.protobuf.empty_pb2 import Empty
from google.protobuf.wrappers_pb2 import Int32Value

import cogment

PAYOUTS = [1.0, 3.0, 2.0]
PULLS = 6


def decode(model):
    return json.loads(model)


async def bandit(session):
    session.start([("*", Empty())])
    async for event in session.all_events():
        for pull in event.actions:
            session.add_reward(PAYOUTS[pull.action.value], 1.0, ["ann"], tick_id=pull.tick_id)
            send = session.end if pull.tick_id + 1 == PULLS else session.produce_observations
            send([("*", Empty())])


async def main():
    context = cogment.Context("players", cog_settings)
    registry = await context.get_model_registry_v2()

    async def gambler(session):
        latest = await registry.track_latest_model("values", decode)
        await latest.wait_for_newer(session.config.value - 1)  # the iteration to play, at least
        values, _ = await latest.get()
        best = [arm for arm, value in enumerate(values) if value == max(values)]
        session.start()
        async for event in session.all_events():
            if event.observation and event.type == cogment.EventType.ACTIVE:
                session.do_action(Int32Value(value=best[event.observation.tick_id % len(best)]))

    context.register_environment(bandit, "bandit")
    context.register_actor(gambler, "greedy", ["gambler"])
    await context.serve_all_registered(directory_registration_host="127.0.0.1")


asyncio.run(main())
