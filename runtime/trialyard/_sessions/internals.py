"""The parts of a session that trialyard's other packages may use.

These are functions because every public attribute of a session is promised to users.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from trialyard._core.cast import Cast
from trialyard._core.ticks import NO_TICK, Picture
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.environment import EnvironmentSession
from trialyard._sessions.inbox import Inbox
from trialyard._sessions.ports import SessionInit
from trialyard._sessions.session import Session
from trialyard._spaces.space import Space


def init_of(session: Session) -> SessionInit:
    """Return what the trial told the participant before it started."""
    return session._init


def inbox_of(session: Session) -> Inbox:
    """Return the session's `Downlink`, which also knows how far the participant has come."""
    return session._inbox


def send_info(session: ActorSession, info: bytes) -> None:
    """Send the trial what an action's info would have told it, with no action."""
    if session._init.past_release_1:  # release 1 would take it for an action that is not due
        session._uplink.act(session._who, NO_TICK, b"", info)


def draft_holder(session: ActorSession) -> Callable[[Callable[[], bytes]], None] | None:
    """Return `LiveTrial.hold_draft` for this seat. None behind a link, which carries only bytes."""
    hold = getattr(session._uplink, "hold_draft", None)
    return partial(hold, session._who) if hold else None


def own_picture(session: ActorSession) -> Callable[[], Awaitable[Picture | None]] | None:
    """Return `LiveTrial.picture` for this seat. None behind a link, since none carries it there."""
    picture = getattr(session._uplink, "picture", None)
    return partial(picture, session.seat) if picture else None


def current_cast(session: EnvironmentSession) -> Cast:
    """Return the cast as it is now. Each dismissal makes a new one."""
    return session._cast


def observation_space_of(session: ActorSession) -> Space:
    """Return the seat's observation space, with its shape if it is a hosted one."""
    space = session._classes[session.actor_class].observation
    return space.with_shape(session._init.observation_shape)


def action_space_of(session: ActorSession) -> Space:
    """Return the seat's action space, with its shape if it is a hosted one."""
    return session._classes[session.actor_class].action.with_shape(session._init.action_shape)
