from tavern_pb2 import Room


async def evening(session):
    session.start([("*", Room(guests=1))])
    async for event in session.all_events():
        if event.actions:
            session.end([("*", Room())])
