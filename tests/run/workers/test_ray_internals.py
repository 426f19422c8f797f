"""The overrides of Ray's private names, against a stand-in for Ray: nothing is started."""

import os
import sys
from types import SimpleNamespace

import pytest

from trialyard import UsageError
from trialyard._run.workers.ray_internals import loopback_only, without_crash_handler


@pytest.fixture
def ray(monkeypatch):
    constants = SimpleNamespace(ENABLE_RAY_CLUSTER=True, RAY_DISABLE_FAILURE_SIGNAL_HANDLER=False)
    node = SimpleNamespace(start_api_server=lambda: "started")
    ray = SimpleNamespace(__version__="2.53.0", constants=constants, node=node)
    monkeypatch.setitem(sys.modules, "ray", ray)
    monkeypatch.setitem(sys.modules, "ray._private", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "ray._private.ray_constants", constants)
    monkeypatch.setitem(sys.modules, "ray._private.node", SimpleNamespace(Node=node))
    return ray


def test_overrides_last_for_their_block(ray):
    def state():
        return [*vars(ray.constants).values(), ray.node.start_api_server()], dict(os.environ)

    before = state()
    with loopback_only(), without_crash_handler():
        assert state()[0] == [False, True, None]
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    assert state() == before


@pytest.mark.parametrize(
    "name", ["start_api_server", "ENABLE_RAY_CLUSTER", "RAY_DISABLE_FAILURE_SIGNAL_HANDLER"]
)
def test_a_name_that_has_gone_stops_the_start(ray, name):
    delattr(ray.constants if name.isupper() else ray.node, name)
    refused = pytest.raises(UsageError, match=f"Ray 2.53.0 has no ray._private.*{name}")
    with refused, loopback_only(), without_crash_handler():
        pytest.fail("Ray would have been started.")


def test_a_ray_from_before_the_crash_handler_was_optional_still_starts(ray):
    ray.__version__ = "2.40.0"
    del ray.constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER
    with without_crash_handler():
        assert vars(ray.constants) == {"ENABLE_RAY_CLUSTER": True}
