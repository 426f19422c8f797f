"""Ana and Bo write by turns, twice each. Rewards come early, on time and late."""

import trialyard


async def rubric(session):
    session.start([("*", 0)], acting=["ana"])
    async for event in session.all_events():
        if not event.actions:
            continue
        tick = session.get_tick_id()
        if tick == 0:
            session.add_reward(5, 1, ["bo"], part="bonus")
        if tick < 2:
            session.add_reward(1, 1, ["*"], part=session.config["name"])
        if tick == 2:
            session.add_reward(10, 1, ["ana"])
        if tick < 3:
            session.produce_observations([("*", tick + 1)], acting=["ana" if tick % 2 else "bo"])
        else:
            session.add_reward(0.5, 0.5, ["ana"], tick_id=0, part="style")
            session.add_reward(0.25, 1, ["bo"], part="style")
            session.end([("*", 4)])


@trialyard.policy
def writer(observation, session):
    if observation == 1:
        session.add_reward(0.5, 1, ["ana"], part="style")
    return observation
