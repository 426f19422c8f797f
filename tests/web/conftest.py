import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from processes import served
from trialyard import records
from trialyard.web import create_app

PARLOUR = Path(__file__).parent / "parlour"


@pytest.fixture(scope="session")
def parlour():
    return PARLOUR


@pytest.fixture(scope="session")
def url(other_processes):
    """Of one real server, which the tests share."""
    with served("web", "--port", 0, "--no-record", cwd=PARLOUR) as server:
        yield server.url


@pytest.fixture
def make_app(tmp_path):
    """Apps that record in the test's folder."""

    def stop(app):
        with TestClient(app):  # its lifespan ends the trials
            pass

    def make(scenario=None, project=PARLOUR, **options):
        app = create_app(scenario, project=project, store=tmp_path / "trials.db", **options)
        stack.callback(stop, app)
        return app

    with ExitStack() as stack:
        yield make


@pytest.fixture
def http(make_app):
    """Never entered, so there is no lifespan, and each request has a loop of its own."""
    return TestClient(make_app())


@pytest.fixture
def recorded(tmp_path):
    def trials():
        with records.open(tmp_path / "trials.db") as store:
            return sorted(store.trials(), key=lambda trial: trial.started)

    return trials


@pytest.fixture
def eventually():
    """For what a server does of its own accord. The limit is that of the test."""

    def wait(condition):
        while not condition():
            time.sleep(0.01)

    return wait
