import saloon_pb2 as pb

import trialyard

FIRST = {
    "full": pb.Everything(big=-(2**63), huge=2**64 - 1, say="héllo 世界\t" * 1000, suit=77),
    "pilot": pb.Point(),
    "gambler": pb.Switches(),
}


async def nim(session):
    """Whoever takes the last stone wins. A move beyond the choices takes a single stone."""
    names = [actor.actor_name for actor in session.get_active_actors()]
    stones, mover = session.config.stones or session.rng.randint(8, 99), 0

    def turn():
        allowed = {"stones": range(1, min(3, stones) + 1)}
        return {"acting": [names[mover]], "choices": {names[mover]: allowed}}

    session.start([("*", pb.Pile(stones=stones))], info={"*": {"seed": session.seed}}, **turn())
    async for event in session.all_events():
        if not event.actions:
            continue
        if session.config.explode:
            raise RuntimeError("the table fell over")
        wanted = event.actions[mover].action.stones
        stones -= wanted if 1 <= wanted <= min(3, stones) else 1
        if stones:
            session.add_reward(0.25, 1.0, [names[mover]])
            mover = 1 - mover
            session.produce_observations([("*", pb.Pile(stones=stones))], **turn())
        else:
            session.add_reward(1.0, 1.0, [names[mover]])
            session.add_reward(-1.0, 1.0, [names[1 - mover]])
            session.end([("*", pb.Pile())])


async def mirror(session):
    """Shows each action back."""
    [actor] = session.get_active_actors()
    choices = {"suit": ["HEARTS"], "fold": [], "raise": [2, 3]}
    only = {"*": choices} if actor.actor_class_name == "gambler" else None
    session.start([("*", FIRST[actor.actor_class_name])], choices=only)
    async for event in session.all_events():
        if event.actions:
            session.send_message(pb.Pile(stones=1), ["me"])
            session.produce_observations([("*", event.actions[0].action)])


@trialyard.policy
def take_one(observation):
    return pb.Take(stones=1)
