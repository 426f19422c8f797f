"""A person's seat in the terminal."""

import json
import shutil
import signal
from functools import partial

import pytest

from processes import ROOT, started, trialyard

SEATED = ("run", "--actor", "ana=human", "--no-record")


@pytest.fixture(scope="module")
def bazaar(tmp_path_factory):
    return shutil.copytree(ROOT / "tests/hosted/llm/bazaar", tmp_path_factory.mktemp("human") / "p")


@pytest.mark.process
def test_moves_by_number_name_or_json_until_the_input_ends():
    typed = '\ufeff2\r\nlizard\n\n rock\n{"move": \n{}\n{"move": "SCISSORS"}'
    done = trialyard(*SEATED, "--trials", 3, "--json", input=typed)
    (trial,) = json.loads(done.stdout)["trials"]
    assert (done.returncode, trial["outcome"], trial["ticks"]) == (0, "stopped", 3)
    moves = [line for line in done.stderr.splitlines() if line.startswith("my_move")]
    assert moves[1:] == ["my_move: PAPER", "my_move: ROCK", "my_move: SCISSORS"]
    for words in ("1) ROCK", '"lizard" will not do', "not valid JSON", "not a legal move"):
        assert words in done.stderr
    assert done.stderr.rstrip().splitlines()[-1].startswith("The input ended.")


@pytest.mark.process
def test_field_by_field_with_the_seats_own_news_only(bazaar):
    typed = "SELL\nbuy\nmany\n5\nhello\n1\n\n\n"
    done = trialyard(*SEATED, "--max-ticks", 3, cwd=bazaar, input=typed)
    for words in ('"SELL" will not do', "a whole number", "Reward: +5", "receipt", "Meanwhile:"):
        assert words in done.stdout
    assert "  day 0\n  stalls \\x1b[2Jopen\n" in done.stdout
    assert "Your return is 5." in done.stdout
    assert "psst" not in done.stdout + done.stderr and "\x1b" not in done.stdout


@pytest.mark.process
def test_two_people_share_a_hosted_game(tmp_path):
    seats = "--actor=player_1=human", "--actor=player_2=human"
    game = "pettingzoo:classic/tictactoe-v3"
    done = trialyard("run", game, *seats, "--json", cwd=tmp_path, input="0\n0\n3\n1\n4\n2\n")
    assert json.loads(done.stdout)["trials"][0]["returns"] == {"player_1": 1, "player_2": -1}
    assert '"0" will not do. Type one of 1, 2, 3' in done.stderr


@pytest.mark.process
def test_the_pace_goes_on_while_nobody_types_and_ctrl_c_stops(bazaar, read_until):
    words = [*SEATED, "--max-ticks", "0", "--tick-interval", "0.05", "--json"]
    with started(*words, cwd=bazaar) as process:
        read_until(process.stderr, "Too late")
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
        assert json.load(process.stdout)["trials"][0]["outcome"] == "stopped"
        assert process.wait() == 0 and "Traceback" not in said


@pytest.mark.process
def test_a_fork_shows_the_past_and_asks_from_its_tick(bazaar, tmp_path):
    run = partial(trialyard, "run", "--store", tmp_path / "trials.db", "--json", cwd=bazaar)
    (parent,) = json.loads(run("--actor", "ana=random", "--max-ticks", 3).stdout)["trials"]
    done = run("--from", parent["id"], "--at", 2, "--actor", "ana=human", input="1\n\n\n")
    assert json.loads(done.stdout)["trials"][0]["outcome"] == "truncated"
    assert "day 0" in done.stderr and done.stderr.count("your turn") == 1


@pytest.mark.process
def test_a_projects_own_human_comes_first(bazaar, tmp_path):
    own = shutil.copytree(bazaar, tmp_path / "own")
    spec = (own / "cogment.yaml").read_text()
    (own / "cogment.yaml").write_text(
        spec.replace("    model:", '    human: "me:play"\n    model:')
    )
    (own / "me.py").write_text("async def play(session):\n    raise ValueError('my own')\n")
    assert "my own" in trialyard(*SEATED, cwd=own, input="").stderr
