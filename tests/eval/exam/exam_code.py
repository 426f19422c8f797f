import os

from google.protobuf.json_format import MessageToDict

import trialyard


async def typed(session):
    await _ask(session, MessageToDict(session.config, preserving_proto_field_name=True))


async def untyped(session):
    await _ask(session, dict(session.config))


async def _ask(session, config):
    """Show the whole config, and pay its points for the sum of its terms."""
    if not os.path.exists(config.get("fail_without", ".")):
        raise RuntimeError("not ready")
    session.start([("*", config)])
    async for event in session.all_events():
        if event.actions:
            is_right = event.actions[0].action == sum(config.get("terms", ()))
            session.add_reward(config["points"] * is_right, 1.0, to=["*"])
            session.end([("*", config)])


@trialyard.policy
def right(question):
    return sum(question.get("terms", ()))


@trialyard.policy
def wrong(question):
    return -1


@trialyard.policy
def dice(question, session):
    return session.seed
