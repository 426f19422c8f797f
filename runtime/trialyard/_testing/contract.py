"""`check_environment`, which plays at random to find what would fail a real trial."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from random import Random
from typing import Any

from google.protobuf.message import Message

from trialyard._base.errors import UsageError
from trialyard._core.seeds import actor_seed
from trialyard._sessions.events import ActorInfo, EventType
from trialyard._spaces.sampling import random_action
from trialyard._spaces.values import encode_value
from trialyard._testing.classes import ActorClasses, read_cast, read_classes
from trialyard._testing.environment import MockEnvironmentSession
from trialyard._testing.sent import SentEvent, snapshot

_SHOWN = 300


async def check_environment(
    environment_impl: Callable[..., Any],
    actor_infos: Iterable[ActorInfo],
    actor_classes: ActorClasses,
    config: Any = None,
    *,
    seed: int = 0,
    max_ticks: int = 100,
    timeout: float = 30.0,
) -> list[SentEvent]:
    """Raise `AssertionError` unless the environment keeps the contract. Return one trial's events.

    It must start, answer each set of actions within `timeout` seconds and with the declared types,
    answer an ENDING set too, return after its end, and do the same twice with one seed.
    """
    if max_ticks < 1:
        raise UsageError(f"max_ticks must be at least 1, not {max_ticks}.")
    infos = [ActorInfo(*actor) for actor in read_cast(actor_infos).actors]
    classes = read_classes(actor_classes, [info.actor_class_name for info in infos])
    spaces = {info.actor_name: classes[info.actor_class_name].action for info in infos}

    async def play(limit: int) -> list[SentEvent]:
        players = {
            name: partial(random_action, space, rng=Random(actor_seed(seed, name)))
            for name, space in spaces.items()
        }
        mock = MockEnvironmentSession(
            "check",
            snapshot(config),
            infos,
            environment_impl,
            seed=seed,
            actor_classes=actor_classes,
        )
        return await _play(mock, players, limit, timeout)

    first = await play(max_ticks)
    _require_same(first, await play(max_ticks), seed)
    await play(1)  # an environment that ends by itself has not had an ENDING event yet
    return first


async def _play(
    mock: MockEnvironmentSession,
    players: Mapping[str, Callable[..., Any]],
    limit: int,
    timeout: float,
) -> list[SentEvent]:
    events: list[SentEvent] = []
    moment, trial = "At the start", mock._trial
    try:
        while True:
            async with asyncio.timeout(timeout):
                event = await mock.receive_events()
                events.append(event)
                if event.done:
                    moment = "After the last observations"
                    await trial.until(trial.task.done, "returning", "Call sending_done().")
                    trial.raise_crash()
                    return events
            if trial.unread:  # it has moved on without these actions
                continue
            moment = f"At tick {event.tick_id}"
            actions = {name: players[name](event.choices.get(name, {})) for name in event.acting}
            etype = EventType.ENDING if len(events) >= limit else EventType.ACTIVE
            moment += f", given the {etype.name} actions {_brief(actions)}"
            mock.send_events(etype, actions)
    except TimeoutError:
        raise AssertionError(
            f"{moment}: the environment was still busy after {timeout:g} s. Raise timeout=."
        ) from None
    except (RuntimeError, UsageError) as error:
        raise AssertionError(f"{moment}: {error}") from error.__cause__
    finally:
        await mock.terminate()


def _require_same(first: list[SentEvent], second: list[SentEvent], seed: int) -> None:
    # Trials of different lengths differ in `done` before the shorter one runs out.
    for one, other in zip(first, second, strict=False):
        theirs = _parts(other)
        for part, ours in _parts(one).items():
            if _canonical(ours) != _canonical(theirs[part]):
                raise AssertionError(
                    f"Two trials with seed {seed} and the same actions differ in `{part}` at tick "
                    f"{one.tick_id}: {_brief(ours)}, then {_brief(theirs[part])}. Draw from "
                    "session.rng or session.seed, and keep nothing from one trial to the next."
                )


def _parts(event: SentEvent) -> dict[str, Any]:
    return {"done": event.done, **vars(event), "rewards": event.rewards, "messages": event.messages}


def _canonical(value: Any) -> Any:
    """Return a form of the value that compares with `==`, as arrays and NaN do not."""
    if isinstance(value, Message):
        return value.SerializeToString(deterministic=True)
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return encode_value(value)


def _brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
