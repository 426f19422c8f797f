"""The built-in `random`."""

from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import EventType
from trialyard._spaces.sampling import WHOLE_ACTION, random_action
from trialyard._spaces.shapes import parsed, sample


async def play_at_random(session: ActorSession) -> None:
    """Any of the choices if there are some, else any action of the seat's shape or message type."""
    space = session._classes[session.actor_class].action
    shape = parsed(session._init.action_shape)
    session.start()
    async for event in session.all_events():
        if event.observation and event.type is EventType.ACTIVE:
            choices = event.observation.choices
            if shape and not choices.get(WHOLE_ACTION):
                session.do_action(sample(shape, session.rng))
            else:
                session.do_action(random_action(space, choices, session.rng))
