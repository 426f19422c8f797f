import os

import pytest
from hypothesis import HealthCheck, settings

_unhurried = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.register_profile("repeatable", _unhurried, derandomize=True)
settings.register_profile("search", _unhurried, max_examples=3_000)  # --hypothesis-profile=search
if settings.get_current_profile_name() != "search":
    settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def no_inherited_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("TRIALYARD_", "COGMENT_")):
            monkeypatch.delenv(name)
