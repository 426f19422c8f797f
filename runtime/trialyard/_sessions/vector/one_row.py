"""A vector class or a vector policy as an ordinary participant, one row wide."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from trialyard._base.errors import UsageError
from trialyard._base.faults import Fault, KnownFault
from trialyard._base.tracebacks import calls_user_code
from trialyard._core.faults import bad_action
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.environment import EnvironmentSession
from trialyard._sessions.events import ActorStatus, RecvAction
from trialyard._sessions.internals import action_space_of, observation_space_of
from trialyard._sessions.policy import Policy
from trialyard._sessions.seat_driver import SeatDriver
from trialyard._sessions.vector.classes import ClassRows
from trialyard._sessions.vector.idle_actions import IdleActions
from trialyard._sessions.vector.policies import VectorPolicy
from trialyard._sessions.vector.steps import CheckedStep, Orders, VectorSeat
from trialyard._sessions.vector.turns import Turns
from trialyard._spaces.rows.arrays import Arrays, row_info
from trialyard._spaces.rows.row_space import RowSpace
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.space import Space

_ROOM_FOR_SESSIONS = 1_024  # so that `capacity` seldom grows under a policy's state


@calls_user_code
async def play_class(kind: Any, session: EnvironmentSession) -> None:
    """Play one trial on an instance of its own."""
    classes = session._classes
    seats = [
        VectorSeat(name, group, _rows(classes[group].observation), _rows(classes[group].action))
        for name, group in session._cast.actors
    ]
    idle = IdleActions(seats, 1)
    rows = ClassRows(kind, 1, session.config, seats)
    try:
        step = rows.reset(np.zeros(1, np.int64), np.array([session.seed], np.int64))
        _raise_failure(step)
        session.start()
        if picture := getattr(rows.instance, "picture", None):
            session.set_picture(partial(picture, 0), public=getattr(kind, "public_picture", False))
        _show(session, seats, step)
        async for event in session.all_events():
            if event.actions:
                step = rows.step(_orders(seats, event.actions, idle))
                _raise_failure(step)
                _show(session, seats, step)
    finally:
        rows.close()


def _rows(space: Space) -> RowSpace:
    try:
        return RowSpace(space)
    except UsageError as error:
        raise UsageError(f"It works on arrays, and {error}") from None


def _as_row(space: RowSpace, observation: Any) -> Arrays:
    try:
        return space.stacked([observation])
    except ShapeError as error:
        text = f"the environment's observation does not fit its space: {error}"
        raise KnownFault(Fault("code", text)) from None


def _proposed_row(space: RowSpace, proposal: Any) -> Arrays:
    try:
        return None if proposal is None else space.action_row(proposal)
    except ShapeError:  # no array can hold it, but the coach may still replace it
        return None


def _raise_failure(step: CheckedStep) -> None:
    if step.failures:
        raise KnownFault(step.failures[0])


def _orders(
    seats: Sequence[VectorSeat], received: Sequence[RecvAction], idle: IdleActions
) -> Orders:
    given: dict[int, Arrays] = {}
    for who, (seat, each) in enumerate(zip(seats, received, strict=True)):
        try:
            if each.status is ActorStatus.ACTIVE:
                given[who] = seat.action.action_row(each.action)
            elif each.status is not ActorStatus.IDLE:
                raise ShapeError("", "none at all. Give the seat a default_action.")
        except ShapeError as error:
            raise KnownFault(bad_action(seat.name, error)) from None
    asked = np.array([[who in given] for who in range(len(seats))])
    return Orders(idle.filled(given), asked, np.ones(1, bool))


def _show(session: EnvironmentSession, seats: Sequence[VectorSeat], step: CheckedStep) -> None:
    for who in np.flatnonzero(step.rewarded).tolist():
        session.add_reward(step.rewards.item(who), 1.0, [seats[who].name])
    places = {seats[who].name: who for who in session._cast.remaining}
    shown = {name: step.views[who].shown(seats[who], 0) for name, who in places.items()}
    terminated, truncated, acting = (
        {name: flags.item(who) for name, who in places.items()}
        for flags in (step.terminated, step.truncated, step.acting)
    )
    ended = [name for name in places if terminated[name] or truncated[name]]
    is_over = len(ended) == len(places)
    for name in () if is_over else ended:
        last = shown.pop(name)
        flags = {"terminated": terminated[name], "truncated": truncated[name]}
        session.dismiss(name, last.observation, info=last.info or None, **flags)
    observations = [(name, each.observation) for name, each in shown.items()]
    info = {name: each.info for name, each in shown.items() if each.info}
    if is_over:
        session.end(observations, info=info, terminated=terminated, truncated=truncated)
        return
    asked = [name for name in shown if acting[name]]
    session.produce_observations(
        observations,
        acting=None if len(asked) == len(shown) else asked,
        info=info,
        choices={name: shown[name].choices for name in asked if shown[name].choices},
    )


@calls_user_code
async def play_policy(policy: Policy[..., Any], session: ActorSession, blocking: bool) -> None:
    """Play one seat."""
    decide, seen = policy._decider(session, blocking), _rows(observation_space_of(session))
    chosen, driver = _rows(action_space_of(session)), SeatDriver(session, keep=0)
    held = VectorPolicy(policy, chosen, session.config, 1, _ROOM_FOR_SESSIONS)
    is_first = True
    try:
        session.start()
        async for event in session.all_events():
            driver.receive(event)
            if (due := driver.due) is None:
                continue
            turns = Turns(
                places=np.zeros(1, np.int64),
                ticks=np.array([due.tick_id], np.int64),
                first=np.array([is_first]),
                seeds=lambda: np.array([session.seed], np.int64),
                observations=_as_row(seen, due.observation),
                masks=chosen.masks.masks([due.choices]),
                proposals=_proposed_row(chosen, session.proposal),
            )
            returned = decide(turns.observations, held.batch(turns, session.fetch))
            returned = await returned if hasattr(returned, "__await__") else returned
            is_first = False
            if returned is None and session._init.coached:
                driver.act(None)
                continue
            answer = held.answer(returned, 1)
            if answer.failures:
                raise KnownFault(answer.failures[0])
            driver.act(chosen.value(answer.actions, 0), row_info(answer.info, 0) or None)
    finally:
        held.release()
