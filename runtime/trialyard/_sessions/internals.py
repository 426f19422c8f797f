"""The parts of a session that trialyard's other packages may use.

These are functions because every public attribute of a session is promised to users.
"""

from collections.abc import Mapping
from typing import Any

from trialyard._core.cast import Cast
from trialyard._core.ticks import NO_TICK
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.environment import EnvironmentSession
from trialyard._sessions.inbox import Inbox
from trialyard._sessions.ports import SessionInit
from trialyard._sessions.session import Session, check_size, encode_info
from trialyard._spaces.space import Space


def init_of(session: Session) -> SessionInit:
    """Return what the trial told the participant before it started."""
    return session._init


def inbox_of(session: Session) -> Inbox:
    """Return the session's `Downlink`, which also knows how far the participant has come."""
    return session._inbox


def send_info(session: ActorSession, info: Mapping[str, Any]) -> None:
    """Send the trial what an action's info would have told it, with no action.

    Raises `UsageError` if that is too large.
    """
    data = check_size(encode_info(info, session._limits), "This info", session._limits)
    if session._init.keeps_parts:  # release 1 would take it for an action that is not due
        session._uplink.act(session._who, NO_TICK, b"", data)


def cast_of(session: EnvironmentSession) -> Cast:
    """Return the current cast. Each dismissal makes a new one."""
    return session._cast


def action_space_of(session: ActorSession) -> Space:
    """Return the seat's action space, with its shape if it is a hosted one."""
    return session._classes[session.actor_class].action.with_shape(session._init.action_shape)
