"""Guests name numbers. The variable CHANGE stands for an edit to the environment."""

import json
import os

from google.protobuf.wrappers_pb2 import Int64Value

import trialyard


async def cellar(session):
    tick, total, config = 0, 0, session.config

    def changed(what):
        return tick == 2 and os.environ.get("CHANGE") == what

    session.start([("*", {"tick": 0, "total": 0})])
    async for event in session.all_events():
        for message in event.messages:
            heard = Int64Value()
            message.payload.Unpack(heard)
            total = (total * 2 + heard.value) % 1009  # so that the order matters
        if not event.actions:
            continue
        if (tick == config.get("crash_at") and not changed("mended")) or changed("crash"):
            raise RuntimeError("the cellar is flooded")
        total += sum(each.action or 0 for each in event.actions) + session.rng.randrange(100)
        session.add_reward(0.5 if changed("reward") else total / 10, 1.0, ["*"])
        session.send_message(Int64Value(value=int(changed("message"))), ["ana"])
        if tick == config.get("dismiss_at") or changed("dismissal"):
            session.dismiss("bo", "out")
        tick += 1
        seen = [("*", {"tick": tick, "total": -1 if changed("observation") else total})]
        side = {
            "info": {"ana": {"damp": changed("info")}},
            "choices": {"ana": {"number": [1, 2 + changed("choices")]}},
            "acting": ["ana"] if tick == 3 or changed("acting") else None,
        }
        if tick == config.ticks or changed("end"):
            session.end(seen, **side)
            continue
        session.produce_observations(seen, **side)
        session.set_state({"barrels": tick + changed("state")})
        if tick == config.get("hurry_at"):
            session.produce_observations(seen, **side)


async def plain(session):
    """Uses nothing that Cogment's protocol lacks, but for the seed if it is told to."""
    session.start([("*", {"tick": 0, "total": 0})])
    async for event in session.all_events():
        if event.actions:
            session.add_reward(0.1, 1.0, ["*"])
            total = session.rng.random() if session.config.dice else 0
            session.produce_observations([("*", {"tick": 0, "total": total})])


async def counter(session):
    """Its actions depend on its generator, and on all that it has seen, heard and earned."""
    memory = 0
    session.start()
    session.send_message(Int64Value(value=7), ["*", "env"])
    async for event in session.all_events():
        memory = (memory * 3 + len(event.messages) + sum(int(r.total) for r in event.rewards)) % 97
        if event.observation and event.type is trialyard.EventType.ACTIVE:
            memory += session.config.step + session.rng.randrange(10)
            session.send_message(Int64Value(value=memory), ["env"])
            session.add_reward(1.0, 1.0, ["ana"])
            session.do_action(memory, info={"memory": memory})
            session.send_message(Int64Value(value=1), ["env"])


@trialyard.policy
def constant(observation, session):
    assert session.config is None
    session.memory["asked"] = session.memory.get("asked", 0) + 1
    return 1000, {"asked": session.memory["asked"], "views": len(session.views)}


@trialyard.policy
def fragile(observation, session):
    secret = session.rng.randrange(1000, 9999)
    if observation["tick"] == 2:
        json.loads(f"secret {secret}")
    return 1


@trialyard.policy
def careless(observation, session):
    culprit = "nobody"
    session.add_reward(1.0, 1.0, [culprit])


async def silent(session):
    session.start()
    async for _ in session.all_events():
        pass
