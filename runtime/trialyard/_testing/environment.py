"""The mock session of an environment."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from google.protobuf.message import Message

from trialyard._base.errors import UsageError, suggest
from trialyard._core import ticks
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.endings import CUT_SHORT, ending_of, last_extras
from trialyard._core.outcomes import Ending
from trialyard._core.seeds import checked_seed
from trialyard._core.ticks import Dismissal, ObservationSet
from trialyard._sessions.catalog import ClassSpaces
from trialyard._sessions.environment import EnvironmentSession, Observations
from trialyard._sessions.events import ActorInfo, EventType
from trialyard._sessions.internals import current_cast
from trialyard._sessions.ports import SessionInit
from trialyard._spaces.values import decode_value
from trialyard._testing.classes import ENVIRONMENT_NAME, ActorClasses, read_cast, read_classes
from trialyard._testing.sent import SentEvent, snapshot
from trialyard._testing.trial import (
    PATIENCE,
    STOPPED,
    MockSession,
    MockTrial,
    SpySession,
    session_config,
)


class MockEnvironmentSession(MockSession):
    """A test double for an environment's trial. It starts the code; the test plays the actors.

    The environment runs on the current loop. With `actor_classes`, observations and actions must be
    of their types. Code that waits for an event while the test waits for it is an error after
    `patience` seconds.
    """

    _trial: "_EnvironmentTrial"

    def __init__(
        self,
        trial_id: str,
        environment_config: Any,
        actor_infos: Iterable[ActorInfo],
        environment_impl: Callable[..., Any],
        *,
        seed: int = 0,
        actor_classes: ActorClasses | None = None,
        patience: float = PATIENCE,
    ) -> None:
        self.config = environment_config
        self.seed = checked_seed(seed)
        self._cast = cast = read_cast(actor_infos)
        classes = read_classes(actor_classes, [group for _, group in cast.actors])
        self._spaces = [classes[group].action for _, group in cast.actors]
        init = SessionInit(
            trial_id=trial_id,
            name=ENVIRONMENT_NAME,
            implementation=getattr(environment_impl, "__name__", ""),
            environment_name=ENVIRONMENT_NAME,
            cast=cast,
            seed=self.seed,
        )
        trial = self._trial = _EnvironmentTrial(classes, patience)
        init.limits = trial.limits
        session = _EnvironmentSpy(init, trial, ENVIRONMENT, classes, session_config(self.config))
        trial.launch(environment_impl, session)

    def get_tick_id(self) -> int:
        """Return the number of observation sets sent."""
        return self._trial.sets_sent

    def get_active_actors(self) -> list[ActorInfo]:
        return self._trial.session.get_active_actors()

    async def receive_events(self) -> SentEvent:
        """Return the next set of observations. Raises `RuntimeError` if none can come."""
        unread = self._trial.unread
        await self._trial.until(
            lambda: unread,
            "sending observations",
            "It must send the first by itself, then answer each set of actions, an ENDING one too.",
        )
        return unread.popleft()

    def send_events(
        self,
        etype: EventType = EventType.ACTIVE,
        actions: Iterable[Any] | Mapping[str, Any] = (),
    ) -> None:
        """Give one action for each actor in order, or those of the acting ones keyed by name.

        None stands for an actor that is unavailable. One that was not asked arrives as IDLE.
        """
        by_name = isinstance(actions, Mapping)
        payloads = dict(self._encoded(actions))
        trial = self._trial
        if etype in (EventType.ACTIVE, EventType.ENDING):
            trial.post(partial(trial.step, payloads, by_name, etype is EventType.ENDING))
        elif etype is EventType.FINAL and not payloads:
            trial.post(trial.finish)
        else:
            raise UsageError(
                "send_events() takes EventType.ACTIVE or ENDING and then actions=[...], "
                "or EventType.FINAL alone."
            )

    def send_message(self, payload: Message, sender: str | None = None) -> None:
        """Give the environment a message, by default from the first actor."""
        self._trial.post_message(payload, sender or self._cast.names[0])

    def _encoded(self, actions: Any) -> Iterator[tuple[int, bytes | None]]:
        names = self._cast.names[:-1]
        if not isinstance(actions, Mapping):
            if isinstance(actions, str | bytes) or not isinstance(actions, Iterable | None):
                raise UsageError("send_events() takes a list of actions, or a dict keyed by name.")
            listed = [] if actions is None else list(actions)
            if listed and len(listed) != len(names):
                raise UsageError(
                    f"send_events() takes one action for each of {', '.join(names)}, but got "
                    f"{len(listed)}. Put None for an actor that has none, or key them by name."
                )
            actions = dict(zip(names, listed, strict=False))
        for name, action in actions.items():
            if name not in names:
                raise UsageError(f'No actor is named "{name}". {suggest(name, names)}')
            who = names.index(name)
            try:
                yield who, None if action is None else self._spaces[who].encode(action)
            except UsageError as error:
                raise UsageError(f'send_events() has a bad action for "{name}". {error}') from None


class _EnvironmentSpy(SpySession, EnvironmentSession):
    """An environment's session that also records its state and observations as they were passed."""

    _trial: "_EnvironmentTrial"

    def set_state(self, value: Any) -> None:
        super().set_state(value)
        if not self._trial.inbox.done:
            self._trial.note_state(snapshot(value))

    def start(self, observations: Observations | None = None, *rest: Any, **keywords: Any) -> None:
        super().start(self._trial.note_pairs(observations), *rest, **keywords)

    def produce_observations(self, observations: Observations, **keywords: Any) -> None:
        super().produce_observations(self._trial.note_pairs(observations), **keywords)

    def end(self, final_observations: Observations, **keywords: Any) -> None:
        super().end(self._trial.note_pairs(final_observations), **keywords)


class _EnvironmentTrial(MockTrial):
    """The mock trial of an environment, which makes a `SentEvent` of each set of observations."""

    session: _EnvironmentSpy

    def __init__(self, classes: Mapping[str, ClassSpaces], patience: float) -> None:
        super().__init__("environment", patience)
        self.unread: deque[SentEvent] = deque()
        self.sets_sent = 0
        self._classes = classes
        self._pairs: Observations = ()
        self._latest: SentEvent | None = None
        self._stepping = True
        self._dismissals: list[Dismissal] = []
        self._next_state: Any = None

    @property
    def tick(self) -> int:
        return max(self.sets_sent - 1, 0)

    def step(self, payloads: Mapping[int, bytes | None], by_name: bool, last: bool) -> None:
        cast = current_cast(self.session)
        acting = self._latest.acting if self._latest else []
        asked = [who for who in cast.remaining if cast.names[who] in acting]
        given = {who for who, payload in payloads.items() if payload is not None or who in asked}
        if payloads and self._latest is None:
            raise UsageError("send_events() has actions, but no observations have asked for any.")
        if by_name and given != set(asked):
            raise UsageError(
                f"send_events() has actions for {[cast.names[who] for who in sorted(given)]}, but "
                f"tick {self.tick} asks {[cast.names[who] for who in asked]} to act."
            )
        bare = not payloads and (asked or self._latest is None)
        everyone = range(0 if bare else len(cast.actors))
        actions = [payloads[who] if who in asked else None for who in everyone]
        statuses = [ticks.UNAVAILABLE if who in asked else ticks.IDLE for who in everyone]
        self._stepping = True
        self.inbox.step(self.tick, actions, statuses, last)

    def finish(self) -> None:
        self.inbox.begin_ending()
        self.inbox.end(self.ending, ())

    def note_pairs(self, observations: Any) -> Any:
        """Keep the observations that are about to be sent, and return them to be sent."""
        self._pairs = list(observations) if isinstance(observations, Iterator) else observations
        return self._pairs

    def note_state(self, state: Any) -> None:
        if self._stepping or self._latest is None:
            self._next_state = state
        else:
            self._latest.state = state

    def dismiss(self, who: int, dismissal: Dismissal) -> None:
        self._dismissals.append(dismissal)
        if self._latest and not self._stepping:  # its action is no longer awaited
            name = current_cast(self.session).names[dismissal.actor]
            self._latest.acting = [other for other in self._latest.acting if other != name]

    def observe(self, who: int, observations: ObservationSet) -> None:
        cast = current_cast(self.session)
        names, done = cast.names, self.inbox.last_data
        self.sets_sent += 1
        pairs = [(target, snapshot(message)) for target, message in self._pairs]
        event = SentEvent(self.tick, done, pairs, self.rewards, self.messages)
        payloads = dict(enumerate(observations.payloads))
        extras = dict(observations.extras or {})
        leaving = [dismissal.actor for dismissal in self._dismissals]
        event.dismissed = [names[actor] for actor in leaving]
        for dismissal in self._dismissals:
            payloads[dismissal.actor], extras[dismissal.actor] = dismissal.payload, dismissal.extras
        asked = cast.remaining if observations.acting is None else observations.acting
        if done:
            outcome = ending_of(observations, CUT_SHORT).outcome  # ENDING counts as a limit
            extras |= last_extras(observations, outcome, cast)
            self.ending = Ending(outcome, STOPPED.reason)
            asked = ()
            leaving += cast.remaining
        event.acting = [names[actor] for actor in asked]
        event.observed = {
            names[actor]: self._classes[cast.actors[actor][1]].observation.decode(payload)
            for actor, payload in payloads.items()
            if payload is not None
        }
        sides = [(names[actor], side) for actor, side in extras.items()]
        event.info = {name: decode_value(side.info) for name, side in sides if side.info}
        event.choices = {name: decode_value(side.choices) for name, side in sides if side.choices}
        event.terminated = {names[actor]: extras[actor].terminated for actor in leaving}
        event.truncated = {names[actor]: extras[actor].truncated for actor in leaving}
        event.state, self._next_state = self._next_state, None
        self.rewards, self.messages, self._dismissals = [], [], []
        self._latest, self._stepping = event, False
        self.unread.append(event)
        self.changed.set()
