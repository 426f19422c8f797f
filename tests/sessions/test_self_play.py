import subprocess
import sys

import pytest

from processes import ROOT, environment


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=ROOT, env=environment(), text=True)


@pytest.mark.process
def test_a_single_round_teaches_the_network_to_beat_random():
    lines = python("scripts/self_play.py", "--rounds=1", "--test-games=60").splitlines()
    untrained, _, final = ([float(each[:-1]) for each in line.split()[-4:]] for line in lines[2:5])
    won_first, lost_first, won_second, lost_second = final
    assert min(untrained[1], untrained[3]) >= 25
    assert won_first >= 90 and lost_first <= 3
    assert won_second >= 70 and lost_second <= 12
    assert lines[8].startswith("version 2")


@pytest.mark.process
def test_the_other_samples_load_without_numpy():
    code = "import sys, actors.tictactoe; print({'numpy', 'pettingzoo'} & sys.modules.keys())"
    assert python("-c", code) == "set()\n"
