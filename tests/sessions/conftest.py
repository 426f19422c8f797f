from pathlib import Path

import pytest

from processes import served

GYMHALL = Path(__file__).with_name("gymhall")


@pytest.fixture(scope="session")
def gymhall():
    return GYMHALL


@pytest.fixture(scope="session")
def service(other_processes):
    with served("serve", "--port", 0, cwd=GYMHALL) as server:
        yield server.url


@pytest.fixture(params=["local", pytest.param("served", marks=pytest.mark.process)])
def at(request):
    """What follows an implementation's name to place it."""
    return f"@{request.getfixturevalue('service')}" if request.param == "served" else ""
