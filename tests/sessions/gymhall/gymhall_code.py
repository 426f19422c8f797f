import trialyard


async def counter(session):
    session.start([("*", 0)])
    async for event in session.all_events():
        if event.actions:
            tick = session.get_tick_id() + 1
            last = tick == session.config["ticks"]
            (session.end if last else session.produce_observations)([("*", tick)])


async def examiner(session):
    session.start([("*", await session.fetch("net"))])
    async for event in session.all_events():
        if event.actions:
            session.end([("*", None)])


@trialyard.policy
async def follower(observation, session):
    return [await session.fetch("net"), session.versions["net"]]


@trialyard.policy
async def pinned(observation, session):
    return [await session.fetch("net", 1), session.versions["net"]]


@trialyard.policy
async def measurer(observation, session):
    weights = (await session.fetch("net"))["w"]
    return [weights.nbytes, float(weights[-1])]


@trialyard.policy(batch=16)
async def crowd(observations, sessions):
    word = await sessions.fetch("net")
    return [
        ([word, seen, session.get_trial_id()], {"batch": len(observations)})
        for seen, session in zip(observations, sessions, strict=True)
    ]
