"""One seat's turns and actions, as elements of Gymnasium spaces."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from google.protobuf.message import Message
from gymnasium import spaces

from trialyard._base.errors import UsageError, suggest
from trialyard._core.spec import ActorSpec
from trialyard._engine.external_seats import Turn
from trialyard._hosted.adapter import Adapter
from trialyard._spaces.gym.codecs import Codec, FlatActionCodec, IntegerCodec
from trialyard._spaces.gym.elements import unconverted
from trialyard._spaces.gym.masks import MASK_KEY, restored_mask
from trialyard._spaces.gym.message_codecs import Bounds, CodecBuilder
from trialyard._spaces.gym.open_spaces import AnyValue
from trialyard._spaces.gym.spaces import detached, own_model, space_of
from trialyard._spaces.json_actions import choices_to_json
from trialyard._spaces.json_form import to_json
from trialyard._spaces.model import WHOLE_ACTION, Choices, ValueType
from trialyard._spaces.own_values import Own, as_given, own_copy
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.space import VALUE, named_space
from trialyard._spaces.validation import conform

Info = dict[str, Any]


class SeatSpaces:
    """The observation and action spaces of one seat, with the conversions to and from them."""

    def __init__(self, seat: ActorSpec, bounds: Bounds, adapter: Adapter | None) -> None:
        self._seat = seat
        self._observation_codec: Codec
        self._action_codec: Codec
        seen = named_space(seat.observation_type, seat.observation_shape)
        self._actions = sent = named_space(seat.action_type, seat.action_shape)
        self._blank = seen.message_type and seen.message_type()
        self._action_type = sent.message_type
        own = adapter and adapter.spaces.get(seat.name)
        own_seen, own_sent = own.value if own else (None, None)
        if seen.message_type:
            self._observation_codec = CodecBuilder().message(seen.model)
        else:
            self._observation_codec = _plain_codec(seen.model, own_seen, adapter)
        builder = CodecBuilder(bounds)
        if sent.message_type:
            self._action_codec = FlatActionCodec(builder.message(sent.model))
        elif WHOLE_ACTION in bounds and not sent.shape:
            self._action_codec = builder.bounded(WHOLE_ACTION, is_whole=True)
        else:
            self._action_codec = _plain_codec(sent.model, own_sent, adapter)
        self._hosted = self._action_codec if isinstance(self._action_codec, _HostedCodec) else None
        self._discrete_actions = self._hosted.discrete_actions if self._hosted else range(0)
        """The actions of a hosted `Discrete`, which need no conversion."""
        dtype = self._discrete_actions and self._action_codec.space.dtype
        self._number_type: Any = dtype.type if isinstance(dtype, np.dtype) else None
        self.numbers = builder.numbers
        self.observation_space, self.action_space = (
            self._observation_codec.space,
            self._action_codec.space,
        )

    def observation(self, seen: Any) -> Any:
        """Convert an observation. A seat that has had none gets the space's emptiest element."""
        if type(seen) is Own:
            return seen.value.observation
        return self._observation_codec.read(self._blank if seen is None else seen)

    def action(self, element: Any) -> Any:
        """Convert an action, and check its form. The environment says whether it is legal."""
        if type(element) is int and element in self._discrete_actions:
            return _number_as_given(element)
        if type(element) is self._number_type and int(element) in self._discrete_actions:
            return int(element)
        if isinstance(element, Message):
            return element
        try:
            written = self._action_codec.write(element)
            return self._action_type(**written) if self._action_type else written
        except (TypeError, ValueError, ShapeError) as error:
            problem = f'The action of "{self._seat.name}" does not fit {self.action_space}'
            raise UsageError(f"{problem}: {error}") from None

    def info(self, turn: Turn) -> Info:
        """The environment's info, with the mask, views, messages and signals under unused keys."""
        info: Info = turn.info
        if type(turn.observation) is Own:
            info = turn.observation.value.info
        elif self._hosted and MASK_KEY in info:
            info = {**info, MASK_KEY: restored_mask(self._hosted.model, info[MASK_KEY])}
        if turn.coaching:
            info = {**info, **turn.coaching.as_info(self._action_codec.read)}
        if not (turn.choices or turn.views or turn.messages or turn.signals):
            return dict(info)
        added: Info = {}
        if turn.must_act and turn.choices:
            if (mask := self._action_codec.mask(turn.choices)) is not None:
                added[MASK_KEY] = mask
            if self._action_type:
                added["choices"] = choices_to_json(self._actions, turn.choices)
        if earlier := [view for view in turn.views if view.tick_id != turn.tick]:
            added["views"] = [self.observation(view.observation) for view in earlier]
        if turn.messages:
            added["messages"] = [
                {"sender": each.sender_name, "payload": each.payload} for each in turn.messages
            ]
        if turn.signals:
            added["signals"] = [
                {"text": each.text, "source": each.source, "data": to_json(each.data)}
                for each in turn.signals
            ]
        return {**added, **info}


def spaces_of(
    seats: Iterable[ActorSpec], bounds: Bounds | None, adapter: Adapter | None
) -> dict[str, SeatSpaces]:
    """The spaces of each seat, by name. Raises `UsageError` for bounds that fit no action."""
    if bounds is not None and not isinstance(bounds, Mapping):
        raise UsageError('action_bounds is a dict keyed by field, as in {"cell": (0, 8)}.')
    made = {seat.name: SeatSpaces(seat, bounds or {}, adapter) for seat in seats}
    known = [path for each in made.values() for path in each.numbers]
    for path in bounds or ():
        if path not in known:
            raise UsageError(f'No action has a number "{path}" to bound. {suggest(path, known)}')
    return made


def as_element(space: Any, plain_form: Any) -> Any:
    """A plain form as an element of a hosted environment's space."""
    return _HostedCodec(space).read(plain_form)


def _plain_codec(model: ValueType, own: Any, adapter: Adapter | None) -> Codec:
    if isinstance(own, spaces.Space):
        return _HostedCodec(detached(own))
    return _HostedCodec(space_of(model)) if model.gym else _PlainCodec(model, bool(adapter))


@lru_cache(1024)
def _number_as_given(number: int) -> bytes:
    return as_given(number)


class _HostedCodec(Codec):
    """The codec of the very space that a hosted environment declares."""

    def __init__(self, space: Any) -> None:
        super().__init__(WHOLE_ACTION)
        self.space = space
        self.model = own_model(space)
        self._array = (space.dtype, space.shape) if isinstance(space, spaces.Box) else None
        self._integers, self.discrete_actions = None, range(0)
        if isinstance(space, spaces.Discrete):
            self.discrete_actions = range(int(space.start), int(space.start) + int(space.n))
            self._integers = IntegerCodec(
                self.path, self.discrete_actions[0], self.discrete_actions[-1]
            )

    def read(self, value: Any) -> Any:
        """Convert a plain form, from a service. Environments may stray from their spaces."""
        if type(value) is np.ndarray and (value.dtype, value.shape) == self._array:
            return value
        if value is None:
            return _emptiest(self.space)
        try:
            return conform(self.model, value, bounds=False)
        except ShapeError:
            return value

    def write(self, element: Any) -> Any:
        checked = conform(self.model, element)
        if type(element) is np.ndarray and (element.dtype, element.shape) == self._array:
            return checked
        return as_given(own_copy(unconverted(checked, element)))

    def mask(self, choices: Choices) -> Any:
        """The mask of a `Discrete`. For other spaces, the environment hands over its own."""
        return self._integers and self._integers.mask(choices)


class _PlainCodec(Codec):
    """The codec of plain values that no Gymnasium space describes."""

    def __init__(self, model: ValueType, is_hosted: bool) -> None:
        super().__init__(WHOLE_ACTION)
        self.space = AnyValue(model)
        self._model = model
        self._is_hosted = is_hosted

    def write(self, element: Any) -> Any:
        if self._is_hosted and not self._model.schema:
            return as_given(own_copy(element))
        checked = conform(self._model, plain(element) if self._is_hosted else element)
        VALUE.encode(checked)
        return checked

    def mask(self, choices: Choices) -> Any:
        return dict(choices)


def _emptiest(space: Any) -> Any:
    match space:
        case spaces.Box():
            return np.asarray(np.zeros(space.shape).clip(space.low, space.high), space.dtype)
        case spaces.Discrete() | spaces.MultiDiscrete():
            return space.start.copy()
        case spaces.MultiBinary():
            return np.zeros(space.shape, space.dtype)
        case spaces.Dict():
            return {key: _emptiest(each) for key, each in space.items()}
        case spaces.Tuple():
            return tuple(map(_emptiest, space.spaces))
    space = detached(space)
    space.seed(0)
    with suppress(NotImplementedError):
        return space.sample()
    return None
