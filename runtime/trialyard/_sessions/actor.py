"""The session of an actor."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NoReturn

from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._sessions.catalog import ClassSpaces
from trialyard._sessions.events import RecvMessage, RecvObservation, Signal
from trialyard._sessions.inbox import ANSWERED
from trialyard._sessions.ports import SessionInit, Uplink
from trialyard._sessions.session import Session, check_size, encode_info, not_started
from trialyard._spaces.own_values import as_given
from trialyard._spaces.shapes import shape_model
from trialyard._spaces.space import Space


class ActorSession(Session):
    """One actor's part in one trial.

    For a policy, `reward`, `views`, `messages` and `signals` hold what came since its last action,
    and `info` and `choices` belong to the observation that it was given. A coroutine finds all of
    these on its events.
    """

    def __init__(
        self,
        init: SessionInit,
        uplink: Uplink,
        who: int,
        classes: Mapping[str, ClassSpaces],
        config: Any,
    ) -> None:
        spaces = classes[init.actor_class]
        super().__init__(init, uplink, who, classes, config, (spaces.observation,))
        self.class_name = self.actor_class = init.actor_class
        self.env_name = init.environment_name
        self.reward = 0.0
        self.views: list[RecvObservation] = []
        self.messages: list[RecvMessage] = []
        self.signals: list[Signal] = []
        self.info: dict[str, Any] = {}
        self.choices: dict[str, list[Any]] = {}
        space = spaces.action.with_shape(init.action_shape)
        self._encode = action_encoder(space, bool(init.own_spaces), init.limits)

    @cached_property
    def memory(self) -> dict[Any, Any]:
        """A dict for the actor's own use, kept for the length of the trial."""
        return {}

    # Programs keep their own state on a session, so what is newer than release 1 is assignable.

    @cached_property
    def seat(self) -> str:
        """The actor's name. For a coach, that of the actor that it coaches."""
        return self._init.coached or self._init.name

    @property
    def proposal(self) -> Any:
        """For a coach, its actor's answer to the latest observation read. None if it has none."""
        return vars(self).get("proposal", self._inbox.proposal)

    @proposal.setter
    def proposal(self, value: Any) -> None:
        vars(self)["proposal"] = value

    @property
    def terminated(self) -> bool:
        """Whether the task itself ended for this actor."""
        return self._inbox.extras.terminated

    @property
    def truncated(self) -> bool:
        """Whether the trial was cut short for this actor. It may be `terminated` as well."""
        return self._inbox.extras.truncated

    def start(self, auto_done_sending: bool = True) -> None:
        """Say that this actor is ready. The environment starts once every actor is."""
        self._start(auto_done_sending)

    def do_action(self, action: Any, info: Mapping[str, Any] | None = None) -> None:
        """Answer the latest observation read. `info` is recorded; the environment never sees it.

        From a coach, None accepts the proposal.
        """
        if not self._started:
            raise not_started("do_action")
        inbox = self._inbox
        if inbox.last_data or inbox.done:
            return
        tick = inbox.tick_to_answer
        if tick < 0:
            raise UsageError(
                "do_action() was called twice for one observation. Act once for each."
                if tick == ANSWERED
                else "do_action() came before any observation. Act when event.observation is set."
            )
        payload = b"" if action is None else self._encode(action)
        side = None if info is None else encode_info(info, self._limits)
        size = len(payload) if side is None else len(payload) + len(side)
        if size > self._limits.message_bytes.value:  # most skip this call
            check_size(payload, "This action", self._limits, side)
        inbox.tick_to_answer = ANSWERED
        if tick == inbox.tick:  # otherwise that tick has closed
            if action is None:
                self._send_no_action(tick, side)
            else:
                self._uplink.act(self._who, tick, payload, side)

    def _check_no_action(self) -> None:
        """Refuse a policy's None in a message space: most likely it is a forgotten `return`."""
        self._encode(None)

    def _send_no_action(self, tick: int, info: bytes | None) -> None:
        self._uplink.act(self._who, tick, b"", info)

    def get_active_actors(self) -> NoReturn:
        raise UsageError("Only the environment's session has get_active_actors().")

    def _reward_tick(self) -> int:
        return self._inbox.read_tick


def action_encoder(space: Space, is_hosted: bool, limits: Limits) -> Callable[[Any], bytes]:
    encode = space.encoder(limits)
    if is_hosted or space.shape:
        model = shape_model(space.shape)
        if (is_hosted or model.gym) and not model.array:
            return partial(_encode_element, encode)
    return encode


def _encode_element(encode: Callable[[Any], bytes], action: Any) -> bytes:
    """An element of a Gymnasium space may have keys and objects that no `Value` holds."""
    try:
        return encode(action)
    except UsageError:
        return as_given(action)
