"""The built-in actor `random`."""

from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import EventType
from trialyard._sessions.internals import action_space_of
from trialyard._spaces.sampling import random_action


async def play_at_random(session: ActorSession) -> None:
    """Any of the choices if there are some, else any action of the seat's shape or message type."""
    space = action_space_of(session)
    session.start()
    async for event in session.all_events():
        if event.observation and event.type is EventType.ACTIVE:
            session.do_action(random_action(space, event.observation.choices, session.rng))
