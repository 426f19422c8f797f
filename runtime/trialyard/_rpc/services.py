"""Puts an orchestrator's services on gRPC servers."""

from collections.abc import Sequence

from trialyard._engine.engine import Engine
from trialyard._links.grpc.server import Server
from trialyard._rpc.control import Control
from trialyard._rpc.lifecycle import Lifecycle
from trialyard._rpc.seats import offer_seats
from trialyard._run.planner import Planner
from trialyard._wire.cogment_pb2 import TrialParams


def offer_orchestrator(
    engine: Engine,
    planner: Planner | None,
    server: Server,
    *,
    actor_server: Server | None = None,
    defaults: TrialParams | None = None,
    hooks: Sequence[str] = (),
) -> None:
    """With no planner there is no project, and trials start from `defaults` through `hooks`."""
    engine.ended.serves_controllers = True
    lifecycle = Lifecycle(engine, planner, defaults, hooks)
    lifecycle.offer(server)
    Control(engine, planner, lifecycle).offer(server)
    offer_seats(actor_server or server, engine)
