"""For every test: clean variables, repeatable examples, the `process` marker, common fixtures."""

import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from forkserver import FORK_EVENT
from ports import reserved_port

_unhurried = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.register_profile("repeatable", _unhurried, derandomize=True)
settings.register_profile("search", _unhurried, max_examples=3_000)  # --hypothesis-profile=search
if settings.get_current_profile_name() != "search":
    settings.load_profile("repeatable")

# Without cached bytecode, each process that a test starts would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# OpenEnv takes three seconds to import this for its own web page, and does without if it must.
sys.modules["gradio"] = None

_started = []


def _note_processes(event, arguments):
    """An audit hook. Brief tools, such as git and the proto compiler, do not count."""
    if event == "subprocess.Popen":
        program, words = os.fsdecode(arguments[0]), arguments[1]
        is_ours = program.startswith(sys.prefix) or Path(program).name in ("sh", "bash")
        if is_ours and "grpc_tools.protoc" not in str(words):
            _started.append(words)
    elif event in (FORK_EVENT, "os.fork"):
        _started.append(arguments[0] if arguments else "a fork")


def pytest_configure():
    sys.addaudithook(_note_processes)


def pytest_sessionstart():
    """Keep pytest from describing a finalizer that failed for want of stack.

    Tests of deep nesting run to the recursion limit. A collection at that moment finalizes what
    earlier tests left, and pytest's own hook would overflow too, and fail an innocent test.
    """
    describe = sys.unraisablehook

    def unless_overflowed(unraisable):
        if unraisable.exc_type is not RecursionError:
            describe(unraisable)

    sys.unraisablehook = unless_overflowed


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "other_processes" in item.fixturenames:
            item.add_marker("process")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that the tests have imported


@pytest.fixture(scope="session")
def other_processes():
    """A fixture that starts a process asks for this one, which marks its tests as `process`."""


@pytest.fixture(autouse=True)
def no_unmarked_processes(request):
    """Keeps `make quick` quick."""
    yield
    started, _started[:] = _started[:], []
    if started and not request.node.get_closest_marker("process"):
        pytest.fail(
            f"This test started {started[0]}. Mark it with @pytest.mark.process or, if a fixture "
            "did that, have the fixture ask for `other_processes`."
        )


@pytest.fixture(autouse=True)
def no_inherited_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("TRIALYARD_", "COGMENT_")):
            monkeypatch.delenv(name)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "trials.db"


@pytest.fixture
def closed_port():
    with reserved_port() as port:
        yield port
