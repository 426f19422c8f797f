"""A coach's part in a result is never passed off as its actor's."""

import pytest

from processes import trialyard as command

NOTE = '"ana" was coached, so its returns are not its own alone.'
COACHED = "run", "--coach", "ana=random", "--max-ticks", 3


def said(*words):
    done = command(*words)
    assert done.returncode == 0, done.stderr
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.process
@pytest.mark.parametrize("twice", ["--trials", "--samples"])
def test_run_and_report_count_what_a_coach_chose(tmp_path, twice):
    store = "--store", tmp_path / "trials.db"
    line = f"{NOTE} Its coach chose 6 of 6 actions in 2 trials."
    assert said(*COACHED, twice, 2, *store).count(line) == 1
    assert line in said("report", *store)


@pytest.mark.process
def test_an_unrecorded_run_says_who_was_coached():
    assert NOTE in said(*COACHED, "--no-record")
