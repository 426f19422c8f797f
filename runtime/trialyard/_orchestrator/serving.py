"""Puts an orchestrator's services on gRPC servers."""

from collections.abc import Sequence

from trialyard._links.server import Server
from trialyard._orchestrator.control import Control
from trialyard._orchestrator.lifecycle import Lifecycle
from trialyard._orchestrator.plans import Planner
from trialyard._orchestrator.seats import offer_seats
from trialyard._orchestrator.yard import Yard
from trialyard._wire.cogment_pb2 import TrialParams


def offer_orchestrator(
    yard: Yard,
    planner: Planner | None,
    server: Server,
    *,
    actor_server: Server | None = None,
    defaults: TrialParams | None = None,
    hooks: Sequence[str] = (),
) -> None:
    """With no planner there is no project, and trials start from `defaults` through `hooks`."""
    yard.remember = True
    lifecycle = Lifecycle(yard, planner, defaults, hooks)
    lifecycle.offer(server)
    Control(yard, planner, lifecycle).offer(server)
    offer_seats(actor_server or server, yard)
