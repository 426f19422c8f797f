"""`WorkerRows`: the rows of a vector, spread over child processes that step at once."""

import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import pairwise
from time import monotonic
from typing import Any

import numpy as np

from trialyard._base.child_process import ChildProcess, Receive, Send
from trialyard._base.errors import UsageError
from trialyard._base.faults import Fault, KnownFault
from trialyard._base.generated_modules import add_generated_files, generated_files
from trialyard._base.pickling import cloudpickle_advice, installed_cloudpickle, pickled
from trialyard._base.tracebacks import fault_of
from trialyard._hosted.vector.shared_pickles import SharedPickles, quick_pickle, shared_file
from trialyard._sessions.vector.calls import CallDeadline
from trialyard._sessions.vector.environments import SECONDS_TO_BUILD, Rows
from trialyard._sessions.vector.joining import joined_steps, orders_for
from trialyard._sessions.vector.steps import CheckedStep, Orders, VectorSeat
from trialyard._spaces.own_values import Own
from trialyard._spaces.rows.arrays import Array, copied, leaves
from trialyard._spaces.rows.row_space import RowSpace
from trialyard._spaces.space import named_space

BuildRows = Callable[[int, Any], Rows]
"""Builds so many rows, with a config."""

_SECONDS_TO_EXIT = 5.0


def pickled_builder(build: BuildRows) -> bytes:
    """Raises `UsageError` if the environment's code cannot reach another process."""
    cloudpickle = installed_cloudpickle()
    try:
        return pickled(build, cloudpickle, _space_by_name)
    except Exception as error:
        raise UsageError(
            f"The environment cannot be sent to workers: {error}. Define it at the top of a "
            f"module that can be imported.{cloudpickle_advice()}"
        ) from None


def _space_by_name(item: object) -> Any:
    if type(item) is not RowSpace:
        return None
    space = item.space
    module = space.message_type.__module__ if space.message_type else None
    return _row_space, (space.name, space.shape, module)


def _row_space(name: str, shape: str, module: str | None) -> RowSpace:
    if module:
        import_module(module)
    return RowSpace(named_space(name, shape))


class _RowWorker:
    """One child process, and the rows that it has."""

    def __init__(self, rows: slice) -> None:
        self.rows = rows
        self.is_busy = False
        self._file = shared_file()
        self.descriptor = self._file.fileno()
        self._pickles = SharedPickles(self.descriptor)
        self.child = ChildProcess(_serve, import_path=sys.path, descriptors=[self.descriptor])

    def ask(self, *request: Any) -> None:
        self.is_busy = True
        with suppress(OSError):  # the answer tells of it
            self.child.send(quick_pickle(request))

    def answer(self, until: float | None, late: Fault) -> Any:
        """Raises `KnownFault` if the call failed, or is late."""
        if not self.child.has_sent(until):
            raise KnownFault(late)
        try:
            message = self.child.receive()
        except (OSError, EOFError):
            rows, status = f"{self.rows.start} to {self.rows.stop - 1}", self.child.wait()
            text = f"the worker process of its copies {rows} ended with status {status}."
            raise KnownFault(Fault("connection", text)) from None
        self.is_busy = False
        if isinstance(result := self._pickles.loads(message), Fault):
            raise KnownFault(result)
        return result

    def end(self, until: float) -> None:
        """Give it until then to exit, and release all that it had."""
        self.child.has_sent(until)  # it sends nothing more, so this is the end of its pipe
        self.child.kill()
        self.child.close_receiving()
        self.child.close_sending()
        self.child.wait()
        self._pickles.close()
        self._file.close()


class WorkerRows:
    """`Rows` that keep their own deadline. A worker that is late or lost fails the whole call."""

    def __init__(
        self,
        builder: bytes,
        size: int,
        config: Any,
        seats: Sequence[VectorSeat],
        workers: int,
        deadline: CallDeadline,
    ) -> None:
        """`builder` is from `pickled_builder`. A dict as `config` is sent anew with each reset."""
        self._config = config
        self._seats = seats
        self._deadline = deadline
        self._edges = [size * number // workers for number in range(workers + 1)]
        self._workers: list[_RowWorker] = []
        try:
            for start, stop in pairwise(self._edges):
                self._workers.append(_RowWorker(slice(start, stop)))
            for worker, (start, stop) in zip(self._workers, pairwise(self._edges), strict=True):
                worker.ask(worker.descriptor, generated_files, builder, stop - start, Own(config))
            self._answers(self._workers, SECONDS_TO_BUILD)
        except BaseException:
            self.close()
            raise

    def reset(self, rows: Array, seeds: Array) -> CheckedStep:
        assert (np.diff(rows) > 0).all()
        asked, config = [], Own(self._config) if self._config else None
        parts = pairwise(rows.searchsorted(self._edges).tolist())
        for worker, (start, stop) in zip(self._workers, parts, strict=True):
            if start < stop:
                worker.ask("reset", rows[start:stop] - worker.rows.start, seeds[start:stop], config)
                asked.append(worker)
        return self._joined_answers(asked)

    def step(self, orders: Orders) -> CheckedStep:
        for worker in self._workers:
            worker.ask("step", orders_for(orders, worker.rows))
        return self._joined_answers(self._workers)

    def close(self) -> None:
        self.interrupt()
        workers, self._workers, until = self._workers, [], monotonic() + _SECONDS_TO_EXIT
        for worker in workers:
            worker.ask("close")
        for worker in workers:
            worker.end(until)

    def interrupt(self) -> None:
        for worker in self._workers:
            if worker.is_busy:
                worker.child.kill()

    def _joined_answers(self, workers: list[_RowWorker]) -> CheckedStep:
        """The observations that workers send are only lent. Joining several copies them."""
        step = joined_steps(self._answers(workers, self._deadline.seconds), self._seats)
        if len(workers) == 1:
            for view in step.views:
                if view.observations is not None:
                    view.observations = copied(view.observations)
        return step

    def _answers(self, workers: list[_RowWorker], seconds: float) -> list[Any]:
        until = monotonic() + seconds if seconds else None
        return [worker.answer(until, self._deadline.late) for worker in workers]


def _serve(receive: Receive, send: Send) -> None:
    """Run in the child: build the rows, and call them on the main thread until they are closed."""
    descriptor, generated, builder, size, given = pickle.loads(receive())
    add_generated_files(generated)
    pickles = SharedPickles(descriptor)
    try:
        config = given.value
        rows: Rows = pickle.loads(builder)(size, config)
    except BaseException as error:
        send(pickles.dumps(_build_fault(error)))
        return
    send(pickles.dumps(None))
    while (request := pickle.loads(receive()))[0] != "close":
        try:
            if request[0] == "step":
                message = _dumped(rows.step(request[1]), pickles)
            else:
                if type(config) is dict and (config or request[3]):
                    config.clear()
                    config.update(request[3].value if request[3] else {})
                message = _dumped(rows.reset(request[1], request[2]), pickles)
        except BaseException as error:
            message = pickles.dumps(fault_of(error))
        send(message)
    rows.close()


def _build_fault(error: BaseException) -> Fault:
    fault, errors = fault_of(error), sys.modules.get("gymnasium.error")
    if errors and isinstance(error, errors.UnregisteredEnv):
        advice = (
            "A worker does not know the ids that your script registers. Name the module that "
            'does it, as in "gymnasium:MODULE:ID", or give the class as environment=.'
        )
        return replace(fault, message=f"{fault.message} {advice}")
    return fault


def _dumped(step: CheckedStep, pickles: SharedPickles) -> bytes:
    lent = [array for view in step.views for _, array in leaves(view.observations)]
    try:
        return pickles.dumps(step, lent)
    except Exception:  # an info may hold any object, and `Own` finds a way for each
        for view in step.views:
            boxes: Any = map(_Boxed, (view.own_observations, view.own_infos))
            view.own_observations, view.own_infos = boxes
        return pickles.dumps(step, lent)


class _Boxed:
    """A value that is pickled as an `Own`, and loaded as itself."""

    def __init__(self, value: Any) -> None:
        self._own = Own(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._own, "value")
