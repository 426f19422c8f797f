import json
import runpy
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from football_pb2 import DOWN, LEFT, PASS, RIGHT, SHOOT, STAY, UP

import trialyard
from environments.football.game import Football
from processes import ROOT, environment
from vector_records import everything

SCRIPT = ROOT / "scripts" / "self_play.py"


def position(blue, red, size=1):
    """Blue has the ball. Each team's steered player comes first, and all are as blue sees them."""
    game = Football(size, None)
    game.reset(np.arange(size), np.arange(size))
    game.squares[:], game.attacker[:] = [blue, [(8 - x, y) for x, y in red]], 0
    return game


def play(game, blue, red):
    moves = {"blue": blue, "red": red}
    return game.step({team: {"move": np.full(len(game.rows), moves[team])} for team in moves})


def square(step, team, player="you"):
    return tuple(step.observations[team][player][axis].item() for axis in "xy")


def test_each_team_sees_itself_attack_to_the_right():
    step = play(position([(2, 0), (1, 4)], [(7, 3), (8, 2)]), RIGHT, RIGHT)
    assert (square(step, "blue"), square(step, "red", "rival")) == ((3, 0), (5, 0))
    assert (square(step, "red"), square(step, "blue", "rival")) == ((2, 3), (6, 3))


@pytest.mark.parametrize(
    ("blue", "red", "is_lost"),
    [
        (RIGHT, STAY, True),
        (RIGHT, RIGHT, True),
        (STAY, RIGHT, True),
        (RIGHT, LEFT, False),
        (UP, RIGHT, False),
        (RIGHT, DOWN, False),
    ],
)
def test_a_defender_takes_the_ball_by_meeting_it(blue, red, is_lost):
    step = play(position([(3, 2), (0, 0)], [(4, 2), (8, 2)]), blue, red)
    assert [step.observations[team]["has_ball"] for team in ("red", "blue")] == [
        is_lost,
        not is_lost,
    ]


def test_a_team_steers_the_mate_who_has_won_the_ball():
    step = play(position([(7, 2), (0, 0)], [(2, 0), (8, 2)]), RIGHT, STAY)
    assert step.observations["red"]["has_ball"] and square(step, "red") == (0, 2)


@pytest.mark.parametrize(("red", "arrives"), [(STAY, True), (UP, False)])
def test_a_pass_is_cut_off_from_next_to_the_mate(red, arrives):
    step = play(position([(3, 4), (5, 0)], [(5, 2), (8, 2)]), PASS, red)
    assert square(step, "blue") == (5, 0) and step.observations["blue"]["has_ball"] == arrives


@pytest.mark.parametrize(
    ("ball", "chance"), [((8, 1), 1), ((6, 3), 0.55), ((4, 1), 0), ((7, 0), 0), ((7, 2), 0)]
)
def test_a_shot_scores_with_its_chance_and_gives_the_ball_away(ball, chance):
    step = play(position([ball, (0, 0)], [(2, 2), (8, 2)], size=400), SHOOT, STAY)
    assert step.rewards["blue"].mean() == pytest.approx(chance, rel=0.15)
    assert (step.rewards["red"] == -step.rewards["blue"]).all()
    assert step.observations["red"]["has_ball"].all()


def test_a_match_is_the_same_in_a_vector_and_alone():
    def matches(**options):
        options |= {"actors": {"red": "random"}, "trials": 4, "seed": 0, "transitions": True}
        return trialyard.run("football", project=ROOT, record=False, **options)

    alone = matches()
    assert list(map(everything, matches(vector=3))) == list(map(everything, alone))
    assert {(each.outcome.value, each.returns["blue"]) for each in alone} == {("finished", 3)}


def test_a_seat_is_drawn_on_the_left():
    game = position([(1, 2), (0, 0)], [(6, 3), (8, 2)])
    for seat, lefts in [("blue", [90]), ("red", [150]), (None, [])]:
        labels = ElementTree.fromstring(game.picture(0, seat)).iter("text")
        assert [int(each.get("x")) for each in labels if each.text == "You"] == lefts


def python(*arguments, without=()):
    """Run a new interpreter, in which some modules cannot be imported."""
    code = f"import sys; sys.modules.update(dict.fromkeys({without})); import trialyard._cli as cli"
    program = ["-c", f"{code}; cli.main()"] if without else []
    command = [sys.executable, *program, *map(str, arguments)]
    return subprocess.check_output(command, cwd=ROOT, env=environment(), text=True)


@pytest.mark.process
def test_a_short_training_beats_random_and_then_plays_without_torch(tmp_path):
    store = tmp_path / "trials.db"
    table = python(SCRIPT, "--updates=16", "--games=5", "--store", store).partition("Entrant")[2]
    ranking = [line.split()[0] for line in table.splitlines()[1:]]
    assert ranking[:2] == ["scripted", "v17"] and len(ranking) == 5

    def lead(version):
        seats = ["--actor=blue=trained", f"--set=actors.blue.config.version={version}"]
        run = ["--actor=red=random", "--trials=100", "--vector=100", "--seed=0", "--no-record"]
        shown = python(
            "run", "football", *seats, *run, "--store", store, "--json", without=["torch"]
        )
        return np.mean([trial["returns"]["blue"] for trial in json.loads(shown)["trials"]])

    assert abs(lead(1)) < 0.5 and lead(17) > 2


@pytest.mark.process
def test_the_other_samples_play_without_numpy():
    assert "finished" in python("run", "--no-record", without=["numpy"])


def test_advantages_value_a_truncated_end_but_not_a_terminated_one(monkeypatch):
    import torch  # it takes seconds, which only the worker that runs this test should pay

    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    script = runpy.run_path(str(SCRIPT))
    discount, carried = script["DISCOUNT"], script["DISCOUNT"] * script["TRACE"]
    # In the three rows, the first tick is terminated, truncated, and neither.
    terminated, truncated = torch.zeros(2, 2, 3, dtype=bool)
    terminated[0, 0] = truncated[0, 1] = True
    ones = torch.ones(2, 3)
    first, last = script["advantages"](3 * ones, ones, 10 * ones, terminated, truncated).tolist()
    error = 3 + discount * 10 - 1
    assert last == pytest.approx([error] * 3)
    assert first == pytest.approx([3 - 1, error, error + carried * error])
