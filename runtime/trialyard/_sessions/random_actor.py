"""The built-in actor `random`."""

import logging
from functools import lru_cache
from typing import Any

from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import EventType, RecvObservation
from trialyard._sessions.internals import action_space_of, init_of
from trialyard._spaces.gym.masks import MaskError, mask_in
from trialyard._spaces.model import WHOLE_ACTION, ValueType, has_custom_part
from trialyard._spaces.own_values import Own, as_given
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.sampling import random_action, sample

log = logging.getLogger("trialyard")


async def play_at_random(session: ActorSession) -> None:
    """Any of the choices if there are some, else any action of the seat's shape or message type."""
    space, own = action_space_of(session), init_of(session).own_spaces
    custom = _custom_model(own) if own and has_custom_part(space.model) else None
    model = custom or space.model
    session.start()
    async for event in session.all_events():
        if (seen := event.observation) and event.type is EventType.ACTIVE:
            if model.gym and not seen.choices.get(WHOLE_ACTION):
                drawn = _masked(model, seen, session)
                session.do_action(as_given(drawn) if custom else plain(drawn))
            else:
                session.do_action(random_action(space, seen.choices, session.rng))


def _masked(model: ValueType, seen: RecvObservation, session: ActorSession) -> Any:
    try:
        return sample(model, session.rng, mask_in(seen.observation, seen.info))
    except MaskError as error:
        _warn_once(session.name, str(error))
        return sample(model, session.rng)


@lru_cache(256)
def _warn_once(seat: str, problem: str) -> None:
    log.warning(
        'random ignores the action_mask of "%s": %s. Give it the form that '
        "action_space.sample(mask) takes.",
        *(seat, problem),
    )


def _custom_model(spaces: Own) -> ValueType:
    from trialyard._spaces.gym.spaces import detached, own_model

    return own_model(detached(spaces.value[1]))
