"""The built-in actor `random`."""

from collections.abc import Mapping
from functools import reduce
from operator import getitem
from random import Random
from typing import Any

from trialyard._base.logs import warn_once
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import EventType
from trialyard._sessions.internals import action_space_of, init_of
from trialyard._spaces.gym.masks import MaskError, mask_in
from trialyard._spaces.model import WHOLE_ACTION, Choices, ValueType, has_custom_part
from trialyard._spaces.own_values import Own, as_given
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.sampling import pick, random_action, sample
from trialyard._spaces.space import Space


class RandomActions:
    """Draws any of the choices if there are some, or else any action of a seat's space."""

    def __init__(self, seat: str, space: Space, own_spaces: Own | None) -> None:
        self._seat = seat
        self._space = space
        self._is_custom = bool(own_spaces and has_custom_part(space.model))
        self._model = _custom_model(own_spaces) if own_spaces and self._is_custom else space.model
        self.numbers: range | None = None
        """The actions of a discrete space. With no mask, a draw is `randrange` of these."""
        if self._model.array and self._model.gym and self._model.gym.kind == "Discrete":
            self.numbers = range(self._model.array.low, self._model.array.high + 1)

    def draw(self, observation: Any, info: Mapping[str, Any], choices: Choices, rng: Random) -> Any:
        model = self._model
        if not model.gym or choices.get(WHOLE_ACTION):
            return random_action(self._space, choices, rng)
        try:
            drawn = sample(model, rng, mask_in(observation, info))
        except MaskError as error:
            warn_once(
                f'random ignores the action_mask of "{self._seat}": {error}. Give it the form '
                "that action_space.sample(mask) takes."
            )
            drawn = sample(model, rng)
        if self._is_custom:
            return as_given(drawn)
        action = plain(drawn)
        for path, value in pick(choices, rng).items():  # for the parts of a declared mapping
            *outer, name = path.split(".")
            if model.at(path):
                reduce(getitem, outer, action)[name] = value
        return action


async def play_at_random(session: ActorSession) -> None:
    actions = RandomActions(session.name, action_space_of(session), init_of(session).own_spaces)
    session.start()
    async for event in session.all_events():
        if (seen := event.observation) and event.type is EventType.ACTIVE:
            session.do_action(actions.draw(seen.observation, seen.info, seen.choices, session.rng))


def _custom_model(spaces: Own) -> ValueType:
    from trialyard._spaces.gym.spaces import detached, own_model

    return own_model(detached(spaces.value[1]))
