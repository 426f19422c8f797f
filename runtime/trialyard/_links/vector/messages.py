"""The calls and replies of the vector link. Each reader checks all that a peer has sent."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from trialyard._base.errors import PeerError
from trialyard._base.faults import Fault
from trialyard._links.batched.frames import checked_fault
from trialyard._links.vector.arrays import read_array, read_arrays, write_array, write_arrays
from trialyard._sessions.vector.players import PlayerKind
from trialyard._sessions.vector.row_players import RowAnswers
from trialyard._sessions.vector.seat_seeds import SeatSeeds
from trialyard._sessions.vector.steps import NO_TRIAL, CheckedStep, Orders, Shown, VectorSeat, View
from trialyard._sessions.vector.turns import Answer, SentAction, Turns
from trialyard._sessions.weights import check_name
from trialyard._spaces.rows.arrays import NUMERIC, Array, Arrays, any_rows, some
from trialyard._spaces.rows.forms import conformed
from trialyard._spaces.rows.masks import Masks
from trialyard._spaces.rows.row_space import RowSpace
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.space import DECODE_ERRORS
from trialyard._spaces.values import decode_choices, decode_info, encode_choices, encode_value
from trialyard._wire import link_pb2 as wire

T = TypeVar("T")

_MALFORMED = (ShapeError, *DECODE_ERRORS)


def checked(read: Callable[[Any], T], message: Any) -> T:
    """Read a message, and turn what the readers of this module raise into a `PeerError`."""
    try:
        return read(message)
    except _MALFORMED as error:
        raise PeerError(f"it sent a malformed frame ({str(error)[:300].rstrip('.')}).") from None


def _write_failure(message: wire.VectorFault, fault: Fault) -> None:
    message.kind, message.message, message.traceback = fault.kind, fault.message, fault.traceback


def read_failure(message: wire.VectorFault) -> Fault:
    return checked_fault(message.kind, message.message, message.traceback)


# An environment's calls


def reset_call(rows: Array, seeds: Array) -> wire.VectorCall:
    call = wire.VectorCall()
    write_array(call.reset.rows, rows.astype(np.int64, copy=False))
    write_array(call.reset.seeds, seeds)
    return call


def read_reset(message: wire.VectorReset, size: int) -> tuple[Array, Array]:
    rows = _places(read_array(message.rows, np.int64, -1), size)
    seeds = read_array(message.seeds, np.int64, len(rows))
    if seeds.min() < NO_TRIAL:
        raise ValueError("a seed is negative")
    return rows, seeds


def orders_call(orders: Orders) -> wire.VectorCall:
    call = wire.VectorCall()
    message = call.orders
    for actions in orders.actions:
        write_arrays(message.actions.add(), actions)
    write_array(message.asked, orders.asked)
    write_array(message.live, orders.live)
    if orders.last is not None:
        write_array(message.last, orders.last)
    return call


def read_orders(message: wire.VectorOrders, seats: Sequence[VectorSeat], size: int) -> Orders:
    actions = [
        _in_form(seat.action, read_arrays(each, size), size, "actions")
        for seat, each in zip(seats, message.actions, strict=True)
    ]
    live = read_array(message.live, bool, size)
    asked = read_array(message.asked, bool, len(seats), size) & live
    last = read_array(message.last, bool, size) if message.HasField("last") else None
    return Orders(actions, asked, live, last)


def result_reply(step: CheckedStep, seats: Sequence[VectorSeat]) -> wire.VectorReply:
    reply = wire.VectorReply()
    message = reply.result
    for seat, view in zip(seats, step.views, strict=True):
        written = message.views.add(has_mask=view.has_mask)
        write_arrays(written.observations, view.observations)
        write_arrays(written.masks, view.masks)
        write_arrays(written.info, view.info)
        for row in range(len(view.exact or ())):
            _write_shown(written.exact.add(), view.shown(seat, row), seat)
    write_array(message.rewards, step.rewards)
    write_array(message.rewarded, step.rewarded.astype(np.uint16))
    write_array(message.flags, np.array([step.terminated, step.truncated, step.acting]))
    message.has_turns = step.has_turns
    if step.seen is not None:
        write_array(message.seen, step.seen)
    if step.ready is not None:
        write_array(message.ready, step.ready)
    for row, fault in step.failures.items():
        _write_failure(message.failures[row], fault)
    return reply


def read_result(
    message: wire.VectorResult, seats: Sequence[VectorSeat], count: int, stacked: Collection[int]
) -> CheckedStep:
    """The observations of the `stacked` seats must come as arrays."""
    shape = len(seats), count
    views = [
        _read_view(each, seat, count, who in stacked)
        for who, (seat, each) in enumerate(zip(seats, message.views, strict=True))
    ]
    terminated, truncated, acting = read_array(message.flags, bool, 3, *shape)
    step = CheckedStep(
        views,
        read_array(message.rewards, np.float64, *shape),
        read_array(message.rewarded, np.uint16, *shape),
        terminated,
        truncated,
        acting,
        read_array(message.seen, bool, *shape) if message.HasField("seen") else None,
        _read_failures(message.failures, count),
        read_array(message.ready, bool, count) if message.HasField("ready") else None,
        message.has_turns,
    )
    step.fail_rows_without_finite_rewards(seats)
    return step


def _read_view(
    message: wire.VectorResult.View, seat: VectorSeat, count: int, stacked: bool
) -> View:
    view = View(read_arrays(message.observations, count), has_mask=message.has_mask)
    if message.exact:
        view.exact = _read_shown(message.exact, seat, count)
    if view.observations is not None or stacked or view.exact is None:
        view.observations = seat.observation.observations(view.observations, count, "observations")
    if masks := _read_masks(message.masks, count):
        view.masks = seat.action.masks.checked(masks, count, "masks")
    view.info = _read_info(message.info, count)
    return view


# A player's calls


def turns_call(turns: Turns, seat: VectorSeat) -> wire.VectorCall:
    """`turns.seeds` must give the trials' seeds. The service derives the seats' own from them."""
    call = wire.VectorCall()
    message = call.turns
    write_array(message.numbers, np.array([turns.places, turns.ticks, turns.first, turns.seeds()]))
    write_arrays(message.observations, turns.observations)
    write_arrays(message.masks, turns.masks)
    for shown in turns.shown or ():
        _write_shown(message.shown.add(), shown, seat)
    return call


def read_turns(
    message: wire.VectorTurns, seat: VectorSeat, capacity: int, kind: PlayerKind, own: SeatSeeds
) -> Turns:
    places, ticks, first, seeds = read_array(message.numbers, np.int64, 4, -1)
    turns = Turns(_places(places, capacity), ticks, first != 0, partial(own.of, places, seeds))
    count = len(places)
    if kind is PlayerKind.VECTOR:
        observations = read_arrays(message.observations, count)
        turns.observations = _in_form(seat.observation, observations, count, "observations")
        turns.masks = _read_masks(message.masks, count)
    elif message.shown or kind is PlayerKind.BATCHED:
        turns.shown = _read_shown(message.shown, seat, count)
    return turns


def answer_reply(answer: Answer) -> wire.VectorReply:
    reply = wire.VectorReply()
    message = reply.answer
    if answer.exact is None:
        write_arrays(message.actions, answer.actions)
        write_arrays(message.info, answer.info)
    for action, info in answer.exact or ():
        message.exact.add(action=bytes(action), info=info)
    for row, fault in answer.failures.items():
        _write_failure(message.failures[row], fault)
    for name, version in answer.versions.items():
        message.versions[name] = version
    return reply


def read_answer(
    message: wire.VectorAnswer, seat: VectorSeat, count: int, answers: RowAnswers
) -> Answer:
    failures = _read_failures(message.failures, count)
    if message.exact:
        if len(message.exact) != count:
            raise ValueError(f"it has {len(message.exact)} actions for {count} turns")
        sent: list[SentAction | Fault] = [
            failures.get(row) or (each.action, each.info if each.HasField("info") else None)
            for row, each in enumerate(message.exact)
        ]
        return answers.of_sent(sent)
    actions, misfits = seat.action.actions(read_arrays(message.actions, count), count, "actions")
    for row, misfit in misfits.items():
        failures.setdefault(row, Fault("code", f"it chose an action outside the space. {misfit}"))
    answer = Answer(actions, _read_info(message.info, count), failures=failures)
    for name in message.versions:
        check_name(name)
        answer.versions[name] = message.versions[name]
    return answer


# Parts of both


def _places(places: Array, count: int) -> Array:
    # Seen as unsigned, a negative number is too large as well.
    if not 0 < len(places) <= count or some(places.view(np.uint64) >= count):
        raise ValueError(f"its rows are not among the {count} that were opened")
    return places


def _in_form(space: RowSpace, arrays: Arrays, count: int, path: str) -> Arrays:
    if space.form is not None:
        return conformed(space.form, arrays, count, path)
    if arrays is None:
        raise ValueError(f"it has no {path}")
    return arrays


def _read_masks(message: wire.VectorArrays, count: int) -> Masks | None:
    masks: Masks | None = read_arrays(message, count)
    for mask in masks.values() if type(masks) is dict else () if masks is None else [None]:
        if type(mask) is not np.ndarray or mask.ndim != 2 or mask.dtype != bool:
            raise ValueError("its masks are not flags, by field")
    return masks


def _read_info(message: wire.VectorArrays, count: int) -> Arrays:
    if (info := read_arrays(message, count)) is None:
        return None
    if type(info) is not dict:
        raise ValueError("its info is not a dict")
    return any_rows(info, count, "info", NUMERIC + "U")


def _read_failures(messages: Mapping[int, wire.VectorFault], count: int) -> dict[int, Fault]:
    if messages and max(messages) >= count:
        raise ValueError(f"it fails a row past the {count} that it was asked about")
    return {row: read_failure(messages[row]) for row in sorted(messages)} if messages else {}


def _write_shown(message: wire.VectorShown, shown: Shown, seat: VectorSeat) -> None:
    if shown.observation is not None:
        message.observation = seat.observation.space.encode(shown.observation)
    if shown.info:
        message.info = encode_value(shown.info)
    if shown.choices:
        message.choices = encode_choices(shown.choices)


def _read_shown(messages: Sequence[wire.VectorShown], seat: VectorSeat, count: int) -> list[Shown]:
    if len(messages) != count:
        raise ValueError(f"it shows {len(messages)} rows, not {count}")
    decode: Any = seat.observation.space.decode
    return [
        Shown(
            decode(each.observation) if each.HasField("observation") else None,
            decode_info(each.info) if each.info else {},
            decode_choices(each.choices) if each.choices else {},
        )
        for each in messages
    ]
