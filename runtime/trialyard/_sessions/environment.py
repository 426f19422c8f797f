"""The session of an environment."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._base.limits import Limits
from trialyard._core.cast import Cast
from trialyard._core.ticks import Dismissal, Extras, ObservationSet
from trialyard._sessions.catalog import ClassSpaces
from trialyard._sessions.events import ActorInfo
from trialyard._sessions.pictures import Renderer
from trialyard._sessions.ports import SessionInit, Uplink
from trialyard._sessions.session import Session, check_size, encode_info, names_in, not_started
from trialyard._spaces.space import ANYTHING
from trialyard._spaces.values import MaskedChoices, encode_choices, encode_value

Observations = Iterable[tuple[str, Any]]
ByTarget = Mapping[str, Mapping[str, Any]]
EndFlag = bool | Mapping[str, bool]


class EnvironmentSession(Session):
    """The environment's part in one trial.

    Observations are `(target, message)` pairs. A target is `name`, `class.name`, `class.*` or `*`.
    With each set of them, `acting` names the only actors that must act; `info` gives side data, and
    `choices` the legal values of action fields, both keyed by target.
    """

    _cast: Cast
    _first_state: bytes | None = None

    def __init__(
        self,
        init: SessionInit,
        uplink: Uplink,
        who: int,
        classes: Mapping[str, ClassSpaces],
        config: Any,
    ) -> None:
        assert init.cast is not None
        spaces = [classes[actor_class] for _, actor_class in init.cast.actors]
        super().__init__(init, uplink, who, classes, config, [each.action for each in spaces])
        self._encoders = [each.observation.encoder(init.limits) for each in spaces]
        self._sets_sent = 0

    def get_active_actors(self) -> list[ActorInfo]:
        """Return the whole cast, in the order of `event.actions`. It never changes."""
        return [ActorInfo(name, actor_class) for name, actor_class in self._cast.actors]

    def start(
        self,
        observations: Observations | None = None,
        auto_done_sending: bool = True,
        *,
        acting: Iterable[str] | None = None,
        info: ByTarget | None = None,
        choices: ByTarget | None = None,
    ) -> None:
        """Begin, with the observations of tick 0 unless `produce_observations` is to send them."""
        if observations is None and (acting is not None or info or choices):
            raise UsageError("start() takes acting, info and choices only with observations.")
        first = None
        if observations is not None:
            first = self._compose("start", observations, acting, info, choices)
        self._start(auto_done_sending)
        if self._inbox.done:
            return
        if self._first_state is not None:
            self._uplink.set_state(self._who, self._first_state)
        if first is not None:
            self._send(first)

    def produce_observations(
        self,
        observations: Observations,
        *,
        acting: Iterable[str] | None = None,
        info: ByTarget | None = None,
        choices: ByTarget | None = None,
    ) -> None:
        """Open the next tick. After an ENDING event, these observations are the last."""
        if self._is_open("produce_observations"):
            self._send(self._compose("produce_observations", observations, acting, info, choices))

    def end(
        self,
        final_observations: Observations,
        *,
        acting: Iterable[str] | None = None,
        info: ByTarget | None = None,
        choices: ByTarget | None = None,
        terminated: EndFlag | None = None,
        truncated: EndFlag = False,
    ) -> None:
        """End the trial. Each flag is one boolean for all, or booleans keyed by target.

        `terminated` defaults to the opposite of `truncated`.
        """
        if not self._is_open("end"):
            return
        final = self._compose("end", final_observations, acting, info, choices, final=True)
        if terminated is not None or truncated is not False:
            extras = final.extras = final.extras or {}
            cut, over = (
                self._flags(truncated),
                self._flags({} if terminated is None else terminated),
            )
            for who in self._cast.remaining:
                side = extras.setdefault(who, Extras())
                side.truncated = cut.get(who, False)
                side.terminated = over.get(who, not side.truncated)
        elif final.extras:
            for side in final.extras.values():
                side.terminated = True
        self._inbox.begin_ending()
        self._send(final)

    def dismiss(
        self,
        name: str,
        observation: Any,
        *,
        info: Mapping[str, Any] | None = None,
        terminated: bool | None = None,
        truncated: bool = False,
    ) -> None:
        """Give one actor its last observation now. It keeps its index, and leaves the wildcards."""
        if not self._is_open("dismiss"):
            return
        self._require_turns("dismiss()")
        who = self._remaining_actor(name, "dismiss")
        payload = self._encoders[who](observation)
        extras = Extras(
            info=None if info is None else encode_info(info, self._limits),
            terminated=not truncated if terminated is None else bool(terminated),
            truncated=bool(truncated),
        )
        check_size(payload, "This observation", self._limits, extras.info)
        self._cast = self._cast.without(who)
        self._uplink.dismiss(self._who, Dismissal(who, payload, extras))

    def set_state(self, value: Any) -> None:
        """Show the whole world, as a message or plain value, to the trial's owner and record."""
        if self._inbox.done:
            return
        state = check_size(ANYTHING.encoder(self._limits)(value), "This state", self._limits)
        if self._started:
            self._uplink.set_state(self._who, state)
        else:  # it belongs with the observations that start() is about to send
            self._first_state = state

    def set_picture(self, draw: Callable[..., Any], *, public: bool = False) -> None:
        """Have `draw` called whenever someone looks, or on each tick if pictures are recorded.

        It returns SVG text, PNG bytes or an RGB array, and may be async. `draw()` shows the whole
        world to the trial's owner, and with `public` to the seats too. If it takes an argument,
        `draw(name)` gives that seat's own picture, or None.
        """
        inbox = self._inbox
        if not (inbox.last_data or inbox.done):
            tick = self._sets_sent - 1
            renderer = inbox.renderer or Renderer(self._init, self._uplink, self._who, tick)
            renderer.use(draw, public)
            inbox.renderer = renderer

    def _reward_tick(self) -> int:
        return self._sets_sent and self._sets_sent - 1

    def _is_open(self, call: str) -> bool:
        if not self._started:
            raise not_started(call)
        return not (self._inbox.last_data or self._inbox.done)

    def _send(self, observations: ObservationSet) -> None:
        inbox = self._inbox
        self._sets_sent += 1
        inbox.sends = 0
        last = inbox.last_data = inbox.is_ending
        if inbox.renderer:
            inbox.renderer.move_to(self._sets_sent - 1, last)
        self._uplink.observe(self._who, observations)
        if last and inbox.auto_done:
            inbox.finish_sending()

    def _compose(
        self,
        call: str,
        observations: Observations,
        acting: Iterable[str] | None,
        info: ByTarget | None,
        choices: ByTarget | None,
        final: bool = False,
    ) -> ObservationSet:
        cast, encoders = self._cast, self._encoders
        payloads: list[bytes | None] = [None] * len(encoders)
        size = 0
        for pair in observations if type(observations) is list else _pairs(observations, call):
            try:
                target, message = pair
                receivers = cast.targets[target]
            except (TypeError, ValueError):
                raise _not_pairs(call) from None
            except KeyError:
                receivers = self._reached_by(target, call)
            encode, payload = None, b""
            for who in receivers:
                if payloads[who] is not None:
                    raise UsageError(f'{call}() has two observations for "{cast.names[who]}".')
                if encoders[who] is not encode:
                    encode = encoders[who]
                    try:
                        payload = encode(message)
                    except UsageError as error:
                        text = f'{call}() has a bad observation for "{cast.names[who]}". {error}'
                        raise UsageError(text) from None
                payloads[who] = payload
                size += len(payload)
        for who in cast.dismissed:
            payloads[who] = None
        asked = None
        if acting is not None:
            self._require_turns("acting=")
            asked = tuple(sorted({self._remaining_actor(n, call) for n in names_in(acting, call)}))
        if None in payloads:
            self._check_covered(call, payloads, asked)
        extras = self._extras(call, info, choices) if info or choices else None
        if extras or size > self._limits.message_bytes.value:
            _check_size(payloads, extras or {}, self._limits)
        return ObservationSet(payloads, asked, extras, final)

    def _check_covered(
        self, call: str, payloads: list[bytes | None], asked: tuple[int, ...] | None
    ) -> None:
        for who in self._cast.remaining if asked is None else asked:
            if payloads[who] is None:
                raise UsageError(
                    f'{call}() has no observation for "{self._cast.names[who]}". '
                    "Give it one, or name only the others in acting=[...]."
                )

    def _extras(
        self, call: str, info: ByTarget | None, choices: ByTarget | None
    ) -> dict[int, Extras]:
        extras: dict[int, Extras] = {}
        for who, fields in self._merged(call, "info", info or {}).items():
            extras[who] = Extras(info=encode_value(fields, self._limits))
        for who, fields in self._merged(call, "choices", choices or {}).items():
            allowed = {field: allowed_values(field, values) for field, values in fields.items()}
            if type(given := (choices or {}).get(self._cast.names[who])) is MaskedChoices:
                allowed = given
            extras.setdefault(who, Extras()).choices = encode_choices(allowed, self._limits)
        return extras

    def _merged(self, call: str, keyword: str, by_target: ByTarget) -> dict[int, dict[str, Any]]:
        """Merge per-target dicts into one for each actor. For a repeated key, the last wins."""
        if not isinstance(by_target, Mapping) or not all(
            isinstance(fields, Mapping) for fields in by_target.values()
        ):
            raise UsageError(f'{call}() takes {keyword} keyed by target: {{"*": {{...}}}}.')
        merged: dict[int, dict[str, Any]] = {}
        for who, fields in self._per_actor(by_target, call):
            merged.setdefault(who, {}).update(fields)
        return merged

    def _flags(self, flag: EndFlag) -> dict[int, bool]:
        by_target = flag if isinstance(flag, Mapping) else {"*": flag}
        return {who: bool(value) for who, value in self._per_actor(by_target, "end")}

    def _per_actor(self, by_target: Mapping[str, Any], call: str) -> Iterator[tuple[int, Any]]:
        for target, value in by_target.items():
            for who in self._reached_by(target, call):
                if who not in self._cast.dismissed:
                    yield who, value

    def _reached_by(self, target: str, call: str) -> tuple[int, ...]:
        return self._cast.targets[target] if self._matches(target, call) else ()

    def _remaining_actor(self, name: str, call: str) -> int:
        names = self._cast.names[:-1]
        if name not in names:
            raise UsageError(f'{call}(): no actor is named "{name}". {suggest(name, names)}')
        who = names.index(name)
        if who in self._cast.dismissed:
            raise UsageError(f'{call}(): "{name}" has been dismissed.')
        return who

    def _require_turns(self, feature: str) -> None:
        if not self._init.turns:
            raise UsageError(
                f"Cogment's orchestrator cannot do {feature}. Use trialyard's for this environment."
            )


def _check_size(payloads: list[bytes | None], extras: Mapping[int, Extras], limits: Limits) -> None:
    """Raise if a set is too large. An observation that adjacent actors share counts once."""
    size = sum(len(next(same)) for _, same in groupby(filter(None, payloads), id))
    for side in extras.values():
        size += len(side.info or b"") + len(side.choices or b"")
    if size > limits.message_bytes.value:
        raise limits.too_large(
            f"This set of observations{', with its info,' if extras else ''}", size
        )


def _pairs(observations: Observations, call: str) -> Observations:
    if isinstance(observations, Mapping | str) or not isinstance(observations, Iterable):
        raise _not_pairs(call)
    return observations


def _not_pairs(call: str) -> UsageError:
    return UsageError(f'{call}() takes a list of (target, observation) pairs: [("*", ...)].')


def allowed_values(field: str, values: Any) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise UsageError(f'The choices for "{field}" must be a list of values, not {values!r}.')
    return list(values)
