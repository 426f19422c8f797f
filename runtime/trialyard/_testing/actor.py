"""The mock session of an actor."""

from collections.abc import Callable, Iterable, Mapping
from math import isfinite
from typing import Any

from google.protobuf.message import Message

from trialyard._base.errors import UsageError, suggest
from trialyard._core import ticks
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.seeds import checked_seed
from trialyard._core.spec import coach_name
from trialyard._core.ticks import Extras, Reward
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.coach import CoachSession
from trialyard._sessions.environment import allowed_values
from trialyard._sessions.events import ActorInfo
from trialyard._sessions.parts import part_name
from trialyard._sessions.ports import SessionInit
from trialyard._sessions.session import encode_info
from trialyard._spaces.space import pack
from trialyard._spaces.values import decode_value
from trialyard._testing.classes import ENVIRONMENT_NAME, ActorClasses, read_cast, read_classes
from trialyard._testing.sent import SentMessage, SentReward
from trialyard._testing.trial import (
    PATIENCE,
    STOPPED,
    MockSession,
    MockTrial,
    SpySession,
    session_config,
)


class MockActorSession(MockSession):
    """A test double for an actor's trial: it starts the actor, and the test plays the rest.

    The actor is a coroutine or a policy, and runs on the current loop. `actor_infos` gives it a
    cast, against which its targets are checked; `name` picks its seat, by default the first.
    `actor_classes` and `patience` are as for `MockEnvironmentSession`. With `coach`, the code is
    that seat's coach.
    """

    _trial: "_ActorTrial"

    def __init__(
        self,
        actor_impl: Callable[..., Any],
        config: Any = None,
        *,
        name: str | None = None,
        actor_infos: Iterable[ActorInfo] | None = None,
        trial_id: str = "trial",
        seed: int = 0,
        actor_classes: ActorClasses | None = None,
        patience: float = PATIENCE,
        coach: bool = False,
    ) -> None:
        self.config = config
        self.seed = checked_seed(seed)
        cast = None if actor_infos is None else read_cast(actor_infos)
        classes = read_classes(actor_classes, dict(cast.actors).values() if cast else ())
        if cast:
            seats = dict(cast.actors)
        elif len(classes) > 1:
            raise UsageError("With several actor classes, give actor_infos=[ActorInfo(...)] too.")
        else:
            classes = classes or read_classes(None, ["actor"])
            seats = {name or "actor": next(iter(classes))}
        name = name or next(iter(seats), "")
        if name not in seats:
            raise UsageError(f'No actor is named "{name}". {suggest(name, seats)}')
        init = SessionInit(
            trial_id=trial_id,
            name=coach_name(name) if coach else name,
            coached=name if coach else "",
            implementation=getattr(actor_impl, "__name__", ""),
            actor_class=seats[name],
            environment_name=ENVIRONMENT_NAME,
            cast=cast,
            seed=self.seed,
        )
        self._spaces = classes[seats[name]]
        self._sets_sent = 0
        self._rewards: list[Reward] = []
        trial = self._trial = _ActorTrial("actor", patience)
        init.limits = trial.limits
        spy = _CoachSpy if coach else _ActorSpy
        self._session: ActorSession = spy(init, trial, 0, classes, session_config(config))
        trial.launch(actor_impl, self._session)

    @property
    def rewards(self) -> list[SentReward]:
        """All that the actor has given to others."""
        return self._trial.rewards

    @property
    def messages(self) -> list[SentMessage]:
        """All that the actor has sent."""
        return self._trial.messages

    @property
    def action_info(self) -> dict[str, Any]:
        """The side data of the latest action."""
        return decode_value(self._trial.action_info) if self._trial.action_info else {}

    @property
    def memory(self) -> dict[Any, Any]:
        """The actor's `session.memory`."""
        return self._session.memory

    def get_tick_id(self) -> int:
        """Return the number of observations and views given."""
        return self._sets_sent

    async def observe(
        self,
        observation: Any,
        *,
        info: Mapping[str, Any] | None = None,
        choices: Mapping[str, Iterable[Any]] | None = None,
        proposal: Any = None,
    ) -> Any:
        """Ask for an action, and return it. Raises `RuntimeError` if none can come.

        A coach is given the `proposal`. If it accepts, this returns None.
        """
        trial, extras = self._trial, self._extras(info, choices)
        if proposal is not None:
            if not isinstance(self._session, CoachSession):
                raise UsageError("Only a coach gets a proposal. Give MockActorSession coach=True.")
            extras.proposal = self._spaces.action.encode(proposal)
        tick = self._show(observation, ticks.ACT, extras)
        await trial.until(
            lambda: trial.answered == tick,
            "acting",
            "Call session.do_action() for each observation of an ACTIVE event.",
        )
        trial.raise_crash()
        return None if trial.action is None else self._spaces.action.decode(trial.action)

    async def view(self, observation: Any, *, info: Mapping[str, Any] | None = None) -> None:
        """Show an observation that asks for nothing, and wait until it has been read."""
        trial = self._trial
        self._show(observation, ticks.VIEW, self._extras(info, None))
        await trial.until(lambda: trial.is_idle or trial.task.done(), "reading", "")
        trial.raise_crash()

    async def end(
        self,
        observation: Any,
        *,
        info: Mapping[str, Any] | None = None,
        terminated: bool | None = None,
        truncated: bool = False,
    ) -> None:
        """Give the last observation, and wait until the actor's code has returned."""
        trial, extras = self._trial, self._extras(info, None)
        extras.terminated = not truncated if terminated is None else terminated
        extras.truncated = truncated
        extras.outcome = Outcome.TRUNCATED if truncated else Outcome.FINISHED
        trial.ending = Ending(extras.outcome, STOPPED.reason)
        self._show(observation, ticks.LAST, extras)
        await trial.until(
            trial.task.done,
            "finishing",
            "After start(auto_done_sending=False), call session.sending_done().",
        )
        trial.raise_crash()

    def reward(
        self,
        value: float,
        confidence: float = 1.0,
        *,
        tick: int | None = None,
        sender: str = ENVIRONMENT_NAME,
        user_data: Message | None = None,
        part: str | None = None,
    ) -> None:
        """Reward the latest tick, or a past one. It arrives before the next observation or view."""
        latest = max(self._sets_sent - 1, 0)
        if tick is not None and not 0 <= tick <= latest:
            raise UsageError(f"reward() takes a tick from 0 to the latest, {latest}, not {tick}.")
        if not isfinite(value * confidence):
            raise UsageError(f"A reward must be finite, not {value!r} x {confidence!r}.")
        packed = None if user_data is None else pack(user_data)
        number = latest if tick is None else tick
        name = "" if part is None else part_name(part)
        reward = Reward(sender, number, float(value), float(confidence), packed, part=name)
        self._rewards.append(reward)

    def send_message(self, payload: Message, sender: str = ENVIRONMENT_NAME) -> None:
        """Give the actor a message."""
        self._trial.post_message(payload, sender)

    def _extras(
        self, info: Mapping[str, Any] | None, choices: Mapping[str, Iterable[Any]] | None
    ) -> Extras:
        allowed = {
            field: allowed_values(field, values) for field, values in (choices or {}).items()
        }
        return Extras(
            info=encode_info(info, self._trial.limits) if info else None,
            choices=encode_info(allowed, self._trial.limits) if allowed else None,
        )

    def _show(self, observation: Any, role: int, extras: Extras) -> int:
        payload, inbox = self._spaces.observation.encode(observation), self._trial.inbox
        tick, rewards = self._sets_sent, self._rewards
        self._sets_sent, self._rewards = tick + 1, []
        self._trial.post(lambda: inbox.observe(tick, payload, role, rewards, extras))
        return tick


class _ActorSpy(SpySession, ActorSession):
    """An actor's session that records its rewards and messages."""


class _CoachSpy(CoachSession, _ActorSpy):
    """A coach's session that records its rewards."""


class _ActorTrial(MockTrial):
    """The mock trial of an actor, which keeps its latest action."""

    answered = -1
    action: bytes | None = None
    action_info: bytes | None = None

    def act(self, who: int, tick: int, action: bytes, info: bytes | None) -> None:
        self.answered, self.action, self.action_info = tick, action, info
        self.changed.set()

    def accept(self, who: int, tick: int, info: bytes | None) -> None:
        self.answered, self.action, self.action_info = tick, None, info
        self.changed.set()
