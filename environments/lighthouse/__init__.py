"""The Dark Lighthouse: a short game of hidden roles, with whispers and a vote."""

from lighthouse_pb2 import Action, Config, View

import trialyard
from environments.lighthouse.drawing import draw_table
from environments.lighthouse.inquest import Inquest

RIGHT_VOTE = 0.25


async def lighthouse(session: trialyard.EnvironmentSession) -> None:
    names = [actor.actor_name for actor in session.get_active_actors()]
    inquest = Inquest(names, (session.config or Config()).rounds or 3, session.rng)

    def observations() -> list[tuple[str, View]]:
        session.set_state(inquest.seen_by(None))
        return [(name, inquest.seen_by(name)) for name in names]

    def choices(name: str) -> dict[str, list[str]]:
        """The same for every role, so that they give none away. An empty list rules a move out."""
        others = [other for other in names if other != name]
        if inquest.is_voting:
            return {"talk": [], "vote": others}
        return {"talk.whisper_to": ["", *others], "vote": []}

    def ask() -> None:
        session.produce_observations(observations(), choices={n: choices(n) for n in names})

    # A seat's picture is drawn from its observation, so it cannot show more than that does.
    session.set_picture(lambda seat=None: draw_table(inquest.seen_by(seat)))
    session.start()
    ask()
    async for event in session.all_events():
        if not event.actions:
            continue
        actions = {names[each.actor_index]: each.action or Action() for each in event.actions}
        if not inquest.is_voting:
            inquest.talk({name: action.talk for name, action in actions.items()})
            ask()
            continue
        inquest.vote({name: action.vote for name, action in actions.items()})
        for name in names:
            session.add_reward(1.0 if inquest.has_won(name) else -1.0, 1.0, [name], part="outcome")
            session.add_reward(RIGHT_VOTE * inquest.voted_right(name), 1.0, [name], part="vote")
        winners = [name for name in names if inquest.has_won(name)]
        session.end(observations(), info={"*": {"winners": winners}})
