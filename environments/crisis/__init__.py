"""The Sundered Isles: a crisis under fog of war, with private letters, news and an overseer."""

from crisis_pb2 import Config, Orders, View

import trialyard
from environments.crisis.drawing import draw_map
from environments.crisis.world import World

STAGES = {1: (False, True), 2: (True, True), 3: (True, False)}
"""Whether there is fog, and whether each turn is rewarded."""
REWARD_PER_WEALTH = 0.01
CENSURE = -0.25


async def crisis(session: trialyard.EnvironmentSession) -> None:
    config = session.config or Config()
    if (stage := config.stage or 2) not in STAGES:
        raise ValueError(f"stage is 1, 2 or 3, not {stage}.")
    fog, dense = STAGES[stage]
    cast = session.get_active_actors()
    names = [actor.actor_name for actor in cast]
    overseers = [actor.actor_name for actor in cast if actor.actor_class_name == "overseer"]
    factions = [name for name in names if name not in overseers]
    world = World(factions, config.turns or 24, config.war_at or 15, session.rng)

    def view(seat: str | None) -> View:
        return world.seen_by(seat, fog) if seat in factions else world.whole()

    def observations() -> list[tuple[str, View]]:
        session.set_state(world.whole())
        return [(name, view(name)) for name in names]

    def aggressors() -> list[str]:
        return [attack.attacker for attack in world.attacks]

    def choices() -> dict[str, dict[str, list[str]]]:
        allowed = {name: {"censure": ["", *aggressors()]} for name in overseers}
        for name in factions:
            rivals = [other for other in factions if other != name]
            islands = ["", *world.within_reach(name)]  # BUILD needs none
            allowed[name] = {"island": islands, "letter_to": ["", *rivals]}
        return allowed

    # A seat's map is drawn from its observation, so it cannot show more than that does.
    session.set_picture(lambda seat=None: draw_map(view(seat), seat))
    session.start()
    session.produce_observations(observations(), choices=choices())
    async for event in session.all_events():
        if not event.actions:
            continue
        for signal in event.signals:
            world.hear(signal.data)
        actions = {names[each.actor_index]: each.action for each in event.actions}
        rulings = {actions[name].censure for name in overseers if actions[name] is not None}
        censured = [name for name in aggressors() if name in rulings]
        world.play({name: actions[name] or Orders() for name in factions}, censured)

        for name in censured:
            session.add_reward(CENSURE, 1.0, [name])
        for name in factions if dense else ():
            session.add_reward(REWARD_PER_WEALTH * world.income(name), 1.0, [name])
        if world.at_war:
            world.verdict = "War has broken out. Everyone loses."
            session.add_reward(-1.0, 1.0, ["*"])
            session.end(observations(), info={"*": {"winners": []}})
        elif world.turn >= world.turns:
            leaders = world.leaders()
            world.verdict = f"The peace held. Richest: {', '.join(leaders)}."
            session.add_reward(1.0 / len(leaders), 1.0, leaders)
            session.add_reward(1.0, 1.0, overseers)
            session.end(observations(), info={"*": {"winners": [*leaders, *overseers]}})
        else:
            session.produce_observations(observations(), choices=choices())
