"""A short trial that uses nearly every kind of item of the batched link."""

from google.protobuf.wrappers_pb2 import StringValue

import trialyard

NOTE = StringValue(value="hello")


async def fair(session):
    side = {"info": {"*": {"hint": 1}}, "choices": {"ana": {"move": [0, 1]}}}
    session.set_picture(lambda: "<svg></svg>")
    session.start([("*", 0)], **side)
    ticks = 0
    async for event in session.all_events():
        if event.actions:
            ticks += 1
            session.add_reward(1, 1, ["*"], user_data=NOTE)
            session.set_state({"ticks": ticks})
            if ticks == 2:
                session.dismiss("bo", ticks, info={"why": "out"})
            if ticks < 3:
                session.produce_observations([("*", ticks)], acting=["ana"], **side)
            else:
                session.end([("*", ticks)], **side)


@trialyard.policy
async def talker(observation, session):
    session.send_message(NOTE, ["ana"], to_environment=True)
    return {"move": 1}, {"llm": {"answer": "1", "messages": [{"role": "user", "content": "Go"}]}}
