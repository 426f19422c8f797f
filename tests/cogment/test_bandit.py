import runpy
from pathlib import Path

import pytest


@pytest.mark.process
def test_a_cogment_program_launches_discovers_trains_and_publishes(tmp_path):
    play = runpy.run_path(str(Path(__file__).with_name("play_bandit.py")))["play"]
    assert "Traceback" not in play(tmp_path)
