"""`PolicyPlayer`, which calls a vector policy and checks what it returns."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import numpy as np

from trialyard._base.faults import Fault, KnownFault
from trialyard._base.tracebacks import fault_of
from trialyard._sessions.policy import Policy
from trialyard._sessions.vector.batch import Batch, Fetch
from trialyard._sessions.vector.calls import Caller
from trialyard._sessions.vector.turns import Answer, Turns
from trialyard._spaces.rows.arrays import NUMERIC, Arrays, any_rows
from trialyard._spaces.rows.row_space import RowSpace
from trialyard._spaces.shape_errors import ShapeError, expected

FetchVersion = Callable[[str, int | None], Awaitable[tuple[int, Any]]]
"""Gives the version and the data of a published model."""


class VectorPolicy:
    """A vector policy with indexes for some seats, which it holds until `release`."""

    def __init__(
        self, policy: Policy[..., Any], space: RowSpace, config: Any, places: int, room: int = 0
    ) -> None:
        assert policy._indexes is not None
        self.decide = policy._decide
        self.takes_batch = policy._takes_sessions
        self._name = getattr(policy, "__name__", "The policy")
        self._space = space
        self._config = config
        self._lender = policy._indexes
        self._indexes = np.array(self._lender.take(places, room))

    def batch(self, turns: Turns, fetch: Fetch) -> Batch:
        return Batch(turns, self._indexes, self._lender.capacity, self._config, fetch)

    def answer(self, returned: Any, count: int) -> Answer:
        """Check what the policy returned for so many rows. Raises `KnownFault`."""
        info = None
        try:
            if self._has_info(returned):
                returned, info = returned[0], _checked_info(returned[1], count)
            actions, misfits = self._space.actions(returned, count, "actions")
        except ShapeError as error:
            raise KnownFault(
                Fault("code", f"{self._name} returned a bad result. {error}")
            ) from None
        answer = Answer(actions, info)
        for row, misfit in misfits.items():
            text = f"{self._name} chose an action outside the space. {misfit}"
            answer.failures[row] = Fault("code", text)
        return answer

    def release(self) -> None:
        self._lender.give_back(self._indexes.tolist())
        self._indexes = self._indexes[:0]

    def _has_info(self, returned: Any) -> bool:
        if type(returned) is not tuple or len(returned) != 2:
            return False
        form, (first, last) = self._space.form, returned
        if isinstance(last, Mapping):
            ends_in_dict = type(form) is tuple and len(form) == 2 and type(form[1]) is dict
            return not (ends_in_dict and form[1].keys() == last.keys())
        has_rows = isinstance(first, Mapping) or getattr(first, "ndim", 0) > 0
        return last is None or (has_rows and type(form) is not tuple)


def _checked_info(info: Any, count: int) -> Arrays:
    if info is None:
        return None
    if not isinstance(info, Mapping):
        raise expected("info", 'a dict of arrays, as in `return actions, {"value": values}`', info)
    return any_rows(info, count, "info", NUMERIC + "U")


class PolicyPlayer:
    """The `Player` of a vector policy in this process."""

    takes_plain = reads_only_masks = False

    def __init__(self, policy: VectorPolicy, caller: Caller, fetch: FetchVersion) -> None:
        self.takes_batch = policy.takes_batch
        self._policy = policy
        self._caller = caller
        self._fetch_version = fetch
        self._versions: dict[str, int] = {}

    async def act(self, turns: Turns) -> Answer:
        self._versions = {}
        batch = self._policy.batch(turns, self._fetch)
        answer = await self.act_on(turns.observations, len(turns.places), batch)
        answer.versions = self._versions
        return answer

    async def act_on(self, observations: Arrays, count: int, batch: Batch | None = None) -> Answer:
        """As `act`, for so many rows. Only a policy that `takes_batch` needs one."""
        try:
            returned = await self._caller.call(self._policy.decide, observations, batch)
            return self._policy.answer(returned, count)
        except KnownFault:
            await self._caller.finish()  # its thread may be stuck
            raise
        except Exception as error:  # from the checks, or from an object that they convert
            raise KnownFault(fault_of(error)) from None

    async def close(self) -> None:
        self._policy.release()
        await self._caller.finish()

    async def _fetch(self, name: str, version: int | None) -> Any:
        self._versions[name], data = await self._fetch_version(name, version)
        return data
