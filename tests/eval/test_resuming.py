import json
import signal

import pytest

import trialyard
from processes import started
from processes import trialyard as command_line
from trialyard import records


def ids(results):
    return [each.id for each in results]


def outcomes(place):
    with records.open(place["store"]) as store:
        return [trial.outcome for trial in store.trials()]


@pytest.mark.parametrize(
    ("line", "end", "total"),
    [
        ("run --actor ana=gated --trials 4", signal.SIGKILL, 4),
        ("tournament --entrant gated --entrant low --games 4", signal.SIGINT, 8),
    ],
)
def test_only_what_was_cut_short_is_played_again(cli, place, line, end, total):
    words = [*line.split(), "--parallel", "1"]
    flags = ["--seed", "0", "--store", place["store"]]
    with started(*words, *flags, cwd=place["project"], env={"HANG_AT_SEED": "2"}) as process:
        assert "hanging" in process.stderr.readline()
        while None not in outcomes(place):  # until the trial that hangs is on disk
            assert process.poll() is None
        with pytest.raises(trialyard.UsageError, match="another process"):
            getattr(trialyard, words[0])(resume=True, **place)
        process.send_signal(end)
        process.wait()
    done = cli(*words, "--resume", "--json")
    assert f"{total // 2} trials kept, {total // 2} to play" in done.stderr
    trials = json.loads(done.stdout)["trials"]
    assert [each["outcome"] for each in trials] == ["finished"] * total
    assert {each["seed"] for each in trials} == {0, 1, 2, 3}
    assert len(outcomes(place)) == total + 1


def test_more_trials_extend_a_run_and_failed_ones_are_kept(place):
    first = trialyard.run("shaky", trials=2, seed=0, settings={"max_ticks": 5}, **place)
    more = trialyard.run(trials=4, resume=True, **place)
    assert ids(more[:2]) == ids(first)
    assert outcomes(place) == ["finished", "failed", "finished", "finished"]
    assert list(more[0].transitions("ana")) == list(first[0].transitions("ana"))
    assert ids(trialyard.run(trials=1, resume=True, **place)) == ids(first[:1])
    assert ids(trialyard.run(resume=True, **place)) == ids(more)


def test_the_same_arguments_find_their_own_run(place):
    plain = trialyard.run(trials=2, seed=3, **place)
    changed = trialyard.run(trials=2, seed=3, actors={"ana": "high"}, **place)
    assert ids(trialyard.run(resume=True, **place)) == ids(changed)
    assert ids(trialyard.run(trials=2, resume=True, **place)) == ids(plain)
    assert ids(trialyard.run(trials=3, seed=3, resume=True, **place)[:2]) == ids(plain)
    with pytest.raises(trialyard.UsageError, match=r"nothing to resume.*differs in: actors"):
        trialyard.run(actors={"ana": "low"}, resume=True, **place)


def test_the_word_after_resume_is_a_run_or_a_scenario(cli, place):
    assert "nothing to resume" in cli("run", "--resume").stderr
    (plain,) = trialyard.run("plain", **place)
    trialyard.run(**place)
    with records.open(place["store"]) as store:
        run = store.trial(plain.id).run
    for word in ("plain", run[:6]):
        done = cli("run", "--resume", word, "--json")
        assert f"{run} is complete" in done.stderr
        assert json.loads(done.stdout)["trials"] == [plain.to_json()]


def test_a_new_entrant_plays_only_its_own_games(place):
    first = trialyard.tournament(entrants=["low", "seeded"], games=3, seed=0, **place)
    grown = trialyard.tournament(entrants=["high"], resume=True, **place)
    assert set(ids(first.trials)) < set(ids(grown.trials))
    assert len(outcomes(place)) == len(grown.trials) == 18
    afresh = trialyard.tournament(entrants=["high", "seeded", "low"], games=3, seed=0, **place)
    assert grown.ranking == afresh.ranking
    with pytest.raises(trialyard.UsageError, match='differs in: the entrant "low"'):
        trialyard.tournament(entrants=["low=middle"], resume=True, **place)


def test_a_changed_project_is_not_mixed_in(place):
    trialyard.run(**place)
    changed = place["project"] / "changed.yaml"
    changed.write_text(changed.with_name("cogment.yaml").read_text().replace("s: 0", "s: 1"))
    with pytest.raises(trialyard.UsageError, match="has changed the parameters"):
        trialyard.run(trials=2, resume=True, project=changed, store=place["store"])
    assert len(outcomes(place)) == 1


@pytest.mark.usefixtures("other_processes")
@pytest.mark.parametrize(
    "line",
    [
        "run gymnasium:FrozenLake-v1",
        "tournament pettingzoo:classic/tictactoe-v3 --entrant a=random --entrant b=random",
    ],
)
def test_an_adapters_run_is_resumed_by_id_with_no_project(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    command, *words = line.split()
    count = "--trials" if command == "run" else "--games"
    assert command_line(command, *words, count, "1", cwd=tmp_path).returncode == 0
    with records.open() as store:
        before, run = store.count(), next(iter(store.trials())).run
    assert command_line(command, "--resume", run, count, "2", cwd=tmp_path).returncode == 0
    with records.open() as store:
        assert store.count(run=run) == 2 * before
