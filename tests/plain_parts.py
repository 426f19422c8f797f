"""The least that a participant can be, for tests that are about something else."""

import trialyard


async def one_tick(session):
    session.start([("*", 0)])
    async for event in session.all_events():
        if event.actions:
            session.end([("*", 1)])


async def never_acts(session):
    session.start()
    async for _ in session.all_events():
        pass


@trialyard.policy
def nod(observation):
    return True
