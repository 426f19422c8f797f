"""Ana sees 1, 2 and 3, and earns 1 for each that she doubles. The 4 comes with the end."""

from doubling_pb2 import Number


async def doubling(session):
    shown = 1
    session.start([("*", Number(value=shown))])
    async for event in session.all_events():
        if event.actions:
            session.add_reward(float(event.actions[0].action.value == 2 * shown), 1.0, ["ana"])
            shown += 1
            send = session.end if shown == 4 else session.produce_observations
            send([("*", Number(value=shown))])
