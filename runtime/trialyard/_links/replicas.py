"""Load balancing over replicas: several endpoints that serve one implementation."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from time import monotonic
from typing import Any, Protocol, cast

from trialyard._base.faults import Fault
from trialyard._core.warnings import TrialWarning
from trialyard._sessions.ports import Downlink, SessionInit, Uplink

# Without this, whichever replica connects first would get all the first trials of a run.
_SECONDS_FOR_FIRST_CONTACT = 0.5


class TrialPort(Uplink, Protocol):
    """A trial's `Uplink`, with the calls that a link needs while it connects."""

    def attach(self, who: int, downlink: Downlink, caveat: TrialWarning | None = None) -> None: ...
    def warn(self, warning: TrialWarning, subject: Hashable = None) -> None: ...
    def place(self, who: int, endpoint: str) -> None: ...
    def is_awaiting(self, who: int) -> bool: ...
    def unreached(self, who: int) -> None: ...


class Replica(Protocol):
    """One connection to an endpoint, which may not be up yet."""

    endpoint: str
    refusal: tuple[str, bool] | None
    """Why the latest attempt to connect failed, and whether a later one may work."""

    @property
    def is_up(self) -> bool: ...
    @property
    def load(self) -> int: ...
    def seat(self, init: SessionInit, trial: TrialPort, who: int) -> None: ...


class Replicas:
    """A load balancer, which gives each participant to the least loaded replica that is up."""

    def __init__(self, endpoints: Sequence[str], contact: Callable[[str], Replica]) -> None:
        self._endpoints = list(endpoints)
        """The one that was used longest ago comes first."""
        self._contact = contact
        self._vacancy: tuple[str, bool] | None = None
        self._waiting: list[_Candidate] = []
        self._first_up_at: float | None = None

    @property
    def endpoints(self) -> Sequence[str]:
        return self._endpoints

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def update(self, endpoints: Sequence[str], vacancy: tuple[str, bool] | None) -> None:
        """Choose among these from now on. `vacancy` is the refusal while there are none."""
        known = [each for each in self._endpoints if each in endpoints]
        self._endpoints = [each for each in endpoints if each not in known] + known
        self._vacancy = vacancy
        self.reconsider()

    def open(self, init: SessionInit, trial: TrialPort, who: int, patient: bool) -> None:
        self.assign(_Candidate(self, init, trial, who, patient))

    def assign(self, candidate: "_Candidate") -> None:
        if not self._settle(candidate):
            self._waiting.append(candidate)

    def reconsider(self) -> None:
        """Try the waiting participants again, after a replica connects or fails to."""
        waiting, self._waiting = self._waiting, []
        for candidate in waiting:
            if candidate.trial.is_awaiting(candidate.who):
                self.assign(candidate)

    def _settle(self, candidate: "_Candidate") -> bool:
        """Give a participant to a replica, or fail it. Return False if it has to wait."""
        if not (self._endpoints or self._vacancy):  # a directory has yet to answer
            return False
        replicas = list(map(self._contact, self._endpoints))
        up = [each for each in replicas if each.is_up]
        undecided = any(not (each.is_up or each.refusal) for each in replicas)
        if up and undecided and self._is_early():
            return False
        if untried := [each for each in up if each not in candidate.faults]:
            replica = min(untried, key=lambda each: each.load)
            self._endpoints.remove(replica.endpoint)
            self._endpoints.append(replica.endpoint)
            candidate.try_on(replica)
            return True
        refusals = [each.refusal for each in replicas if each.refusal]
        if self._vacancy and not replicas:
            refusals = [self._vacancy]
        if up:  # each has turned it down, as one that lacks the implementation does
            fault = candidate.faults[up[0]]
        elif undecided or (candidate.patient and any(hope for _, hope in refusals)):
            return False
        else:
            fault = Fault("connection", " ".join(reason for reason, _ in refusals))
        asyncio.get_running_loop().call_soon(candidate.trial.left, candidate.who, fault)
        return True

    def _is_early(self) -> bool:
        if self._first_up_at is None:
            self._first_up_at = monotonic()
            # A little over, since a loop's timers may be coarser than the clock.
            asyncio.get_running_loop().call_later(1.1 * _SECONDS_FOR_FIRST_CONTACT, self.reconsider)
        return monotonic() < self._first_up_at + _SECONDS_FOR_FIRST_CONTACT


class _Candidate:
    """A proxy for a trial, which retries on another replica if its code is never reached."""

    def __init__(
        self, replicas: Replicas, init: SessionInit, trial: TrialPort, who: int, patient: bool
    ) -> None:
        self.trial = trial
        self.who = who
        self.patient = patient
        self.faults: dict[Replica, Fault] = {}
        self._replicas = replicas
        self._init = init
        self._trying: Replica | None = None
        self._reached = False

    def __getattr__(self, name: str) -> Any:
        """Forward everything else to the trial, and cache the lookup."""
        found = self.__dict__[name] = getattr(self.trial, name)
        return found

    def try_on(self, replica: Replica) -> None:
        self._trying = replica
        self.trial.place(self.who, replica.endpoint)
        replica.seat(self._init, cast(TrialPort, self), self.who)

    def reached(self, who: int) -> None:
        self._reached = True
        self.trial.reached(who)

    def unreached(self, who: int) -> None:
        self._reached = False
        self.trial.unreached(who)

    def left(self, who: int, fault: Fault | None) -> None:
        if self._trying and not self._reached and fault and self.trial.is_awaiting(who):
            self.faults[self._trying] = fault
            self._replicas.assign(self)
        else:
            self.trial.left(who, fault)
