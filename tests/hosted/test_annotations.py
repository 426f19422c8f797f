"""The action model of a class whose annotation names something that it never imports."""

import importlib
import sys

import pytest

from trialyard._hosted.openenv.annotations import action_model

ENVIRONMENT = """
class Room:
    def step(self, action: "{annotation}"): ...
"""


@pytest.fixture
def room(tmp_path, monkeypatch):
    (tmp_path / "hotel").mkdir()
    (tmp_path / "hotel" / "models.py").write_text("raise AssertionError('not needed')")
    (tmp_path / "hotel" / "actions.py").write_text("class Knock: ...")
    monkeypatch.syspath_prepend(tmp_path)

    def build(annotation):
        (tmp_path / "hotel" / "room.py").write_text(ENVIRONMENT.format(annotation=annotation))
        return importlib.import_module("hotel.room").Room()

    yield build
    for name in [name for name in sys.modules if name.partition(".")[0] == "hotel"]:
        del sys.modules[name]


def test_only_a_module_that_has_the_name_is_imported(room):
    assert action_model(room("Knock")) is sys.modules["hotel.actions"].Knock


def test_a_name_that_is_nowhere_leaves_the_action_plain(room):
    assert action_model(room("Ring")) is None
