"""What a seat can see, for trialyard's own players: the type of its observations, and pictures."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, runtime_checkable

from trialyard._core.ticks import Picture
from trialyard._sessions.actor import ActorSession
from trialyard._spaces.space import Space


@runtime_checkable
class _Drawing(Protocol):
    """The uplink of a trial in this process."""

    async def picture(self, seat: str | None = None) -> Picture | None: ...


def observation_space_of(session: ActorSession) -> Space:
    """Return the seat's observation space, with its shape if it is a hosted one."""
    space = session._classes[session.actor_class].observation
    return space.with_shape(session._init.observation_shape)


def own_picture(session: ActorSession) -> Callable[[], Awaitable[Picture | None]] | None:
    """Return what fetches the seat's picture. None behind a link, since none carries it there."""
    uplink = session._uplink
    return partial(uplink.picture, session.seat) if isinstance(uplink, _Drawing) else None
