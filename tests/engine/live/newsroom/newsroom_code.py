import trialyard


async def newsroom(session):
    """It pays for each signal that an actor reports, and obeys a few of them itself."""
    names, heard = [actor.actor_name for actor in session.get_active_actors()], []
    session.start([("*", 0)])
    async for event in session.all_events():
        if not event.actions:
            continue
        tick, texts = event.actions[0].tick_id, [signal.text for signal in event.signals]
        for name, entry in zip(names, event.actions, strict=True):
            if entry.action:
                session.add_reward(len(entry.action), 1, [name])
        if texts:
            heard += texts
            session.set_state({"heard": heard[-10:]})
        if "crash" in texts:
            raise RuntimeError("told to")
        if "bonus" in texts:
            session.add_reward(10, 1, ["ana"], tick_id=0)
        if "dismiss" in texts:
            session.dismiss("bo", "goodbye")
        answer = session.end if "end" in texts else session.produce_observations
        answer([("*", len(heard) * 100 + tick + 1)])


@trialyard.policy
def reader(observation, session):
    return [signal.text for signal in session.signals]


async def mute(session):
    session.start()
    async for _ in session.all_events():
        pass


@trialyard.policy
def model(observation, session):
    """It passes on the data of a signal as a language model's report."""
    return [], {"llm": session.signals[0].data}
