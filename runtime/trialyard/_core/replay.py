"""Replay: a record plays the actors' part in a trial's first ticks (a fork) or in all of them.

`Rules` is given a `Replay`, and calls three hooks on it:

- `cue`, as each tick is made, for what the record holds of that tick;
- `compare`, as each tick is complete, to check the environment against the record;
- `close`, at the end.

Nothing here changes the trial. What a cue means for it is decided in `rules.py`.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from trialyard._base.errors import TrialyardError
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import DEFAULT, UNAVAILABLE, Message, Reward, Tick

_SPARE_SECONDS = 2.0
"""An environment that moved on by itself gets twice the recorded time to do so again, plus this."""


@dataclass(frozen=True, slots=True)
class Divergence:
    """The first difference between what an environment does and what its record shows."""

    tick: int
    field: str
    """A path such as `observation[ana].board[3]` or `rewards[0].value`, or `error`."""
    recorded: str
    present: str
    """The two values, as short texts."""
    note: str = ""
    """What makes the environment play differently each time, if anything does, and the cure."""

    def __str__(self) -> str:
        values = f"recorded {self.recorded}, now {self.present}"
        return f"At tick {self.tick}, {self.field} differs: {values}. {self.note}".rstrip()


class Extent(Enum):
    """How much of a tick to compare with its record."""

    WHOLE = auto()
    BEGINNING = auto()
    """One of the two was cut off, so compare only what both have."""
    OBSERVATIONS = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Script:
    """What to replay, and how. It holds no state, so any number of trials can share it."""

    ticks: Callable[[], Generator[Tick, None, None]]
    until: int | None
    """The first live tick. With None there is none, and the actors are not started."""
    compare: Callable[[Tick, Tick, Extent], Divergence | None]
    """Takes the recorded tick, then the present one."""
    unasked: frozenset[int] = frozenset()
    """The actors that get only views of the replayed ticks, such as people and models."""
    paced: bool = False
    """The recorded trial had a `tick_interval`."""
    raised: bool = False
    """The record ends where the environment's code raised."""


@dataclass(slots=True, kw_only=True)
class Cue:
    """What the record supplies for one replayed tick."""

    recorded: Tick
    """The source of the tick's signals and actions."""
    rewards: list[Reward]
    messages: deque[Message]
    """Those that the actors sent, and that the rules have yet to take."""
    unasked: frozenset[int]
    """The actors that get a view in place of a request to act."""
    silent: frozenset[int]
    """The actors not to wait for: they did not answer then, and no timeout would end the wait."""
    linger: float
    """The seconds for which the tick stays open, for an environment that moves on by itself."""
    can_open: bool
    can_step: bool
    """If either is False, the replay ends at that point of the tick."""
    was_stopped: bool
    """The recorded trial was stopped, with this as its last step."""

    def take_rewards(self) -> list[Reward]:
        rewards, self.rewards = self.rewards, []
        return rewards

    def take_messages(self, is_due: Callable[[Message], bool]) -> Iterator[Message]:
        """Take messages in their recorded order, up to the first that is not due."""
        while self.messages and is_due(self.messages[0]):
            yield self.messages.popleft()

    def take_match(self, sender: str, target: str, payload: bytes) -> Message | None:
        """Take the recorded message that equals one just sent, if there is one."""
        for each in self.messages:
            if (each.sender, each.target, each.payload) == (sender, target, payload):
                self.messages.remove(each)
                return each
        return None


class Replay:
    """One trial's position in the record that it replays. It reads one tick ahead."""

    def __init__(self, spec: TrialSpec, script: Script) -> None:
        self.first_live_tick = script.until
        self.has_actors = script.until is not None
        """True for a fork. A verification runs only the environment."""
        self.divergence: Divergence | None = None
        self.read_error: TrialyardError | None = None
        """Why the rest of the record could not be read."""
        self._spec = spec
        self._script = script
        self._record = script.ticks()
        self._recorded: Tick | None = None
        self._following: Tick | None = self._read() or Tick(0, len(spec.actors))

    def replays(self, number: int) -> bool:
        return self.first_live_tick is None or number < self.first_live_tick

    def record_of(self, number: int) -> Tick | None:
        """Return the record of the present tick or the next, up to the first live one."""
        ticks = self._recorded, self._following
        return next((each for each in ticks if each and each.number == number), None)

    @property
    def is_empty(self) -> bool:
        """Whether a verification has nothing to check: the recorded environment never started."""
        first = self._recorded
        return not (self.has_actors or self._script.raised or (first and first.observations))

    @property
    def ending(self) -> Ending:
        """How the trial ends if the record runs out."""
        if self.read_error:
            return Ending(Outcome.FAILED, str(self.read_error))
        return Ending(Outcome.STOPPED, "There is no more to replay.")

    # Hooks

    def cue(self, number: int) -> Cue | None:
        """Advance to this tick, and return its cue, or None if the tick is live."""
        self._recorded, self._following = self._following, None
        if self._recorded and self.replays(number):
            self._following = self._read()
        else:
            self.close()
        return self._make_cue(number) if self.replays(number) else None

    def compare(self, present: Tick, *, cut_off: bool, failed: bool) -> Divergence | None:
        """Compare a complete tick with its record. Only the first divergence is returned."""
        recorded, script = self._recorded, self._script
        if recorded is None or self.divergence:
            return None
        record_cut_off = not (self._following or _is_last(recorded))
        if present.number == script.until:
            if _is_cut_short(recorded) or _is_cut_short(present):
                return None  # a fork may go on where its parent was made to end, or the reverse
            extent = Extent.OBSERVATIONS
        elif record_cut_off and script.raised and failed and not self.has_actors:
            extent = Extent.WHOLE
        else:
            extent = Extent.BEGINNING if cut_off or record_cut_off else Extent.WHOLE
        self.divergence = script.compare(recorded, present, extent)
        return self.divergence

    def close(self) -> None:
        self._record.close()

    def _read(self) -> Tick | None:
        try:
            return next(self._record, None)
        except TrialyardError as error:
            self.read_error = error
            return None

    def _make_cue(self, number: int) -> Cue:
        script, actors, environment = self._script, self._spec.actors, self._spec.environment.name
        recorded, following = self._recorded or Tick(number, len(actors)), self._following
        is_fork = self.has_actors
        silent = frozenset(
            who
            for who, actor in enumerate(actors)
            if recorded.statuses[who] in (DEFAULT, UNAVAILABLE)
            and (script.paced or not (actor.optional and actor.response_timeout))
        )
        return Cue(
            recorded=recorded,
            rewards=[each for each in recorded.rewards if each.sender != environment],
            messages=deque(each for each in recorded.messages if each.sender != environment),
            unasked=script.unasked if is_fork else frozenset(range(len(actors))),
            silent=silent,
            linger=self._linger(recorded),
            can_open=self._recorded is not None and (is_fork or not self.divergence),
            can_step=is_fork or following is not None or script.raised,
            was_stopped=not is_fork and Outcome.STOPPED in _outcomes(following),
        )

    def _linger(self, recorded: Tick) -> float:
        """Return how long the environment may take to move on, or crash, without the actions."""
        if recorded.stepped:
            return 0.0
        if self._following:
            return 2 * max(self._following.opened_at - recorded.opened_at, 0) + _SPARE_SECONDS
        return _SPARE_SECONDS if self._script.raised else 0.0


def _outcomes(tick: Tick | None) -> set[Outcome]:
    extras = (tick and tick.observations and tick.observations.extras) or {}
    return {each.outcome for each in extras.values() if each.outcome}


def _is_last(tick: Tick) -> bool:
    return bool(_outcomes(tick) or (tick.observations and tick.observations.final))


def _is_cut_short(tick: Tick) -> bool:
    return not _outcomes(tick).isdisjoint({Outcome.STOPPED, Outcome.TRUNCATED})
