import json
import sys

import pytest

import trialyard
from processes import served
from trialyard import Entrant, records
from trialyard._eval.ratings import ratings
from trialyard._eval.tournaments import stored_games


def table(result):
    return [(s.entrant, s.wins, s.draws, s.losses, s.failures) for s in result.ranking]


def test_every_pairing_plays_both_seat_orders_on_common_seeds(place):
    result = trialyard.tournament(entrants=["low", "high", "middle"], games=2, seed=7, **place)
    assert table(result) == [("high", 8, 0, 0, 0), ("middle", 4, 0, 4, 0), ("low", 0, 0, 8, 0)]
    assert result.wins["middle"] == {"high": 0, "low": 4}
    with records.open(place["store"]) as store:
        games = [
            (t.implementations["ana"], t.implementations["bo"], t.seed) for t in store.trials()
        ]
        assert stored_games(store, result.run).result.ranking == result.ranking
    assert len(games) == len(set(games)) == 12
    assert {seed for *_, seed in games} == {7, 8}


def test_a_better_seat_favours_nobody(place):
    settings = {"environment.config.bonus": 100}
    one, other = trialyard.tournament(entrants=["low", "high"], settings=settings, **place).ranking
    assert (one.wins, one.losses) == (10, 10)
    assert one.rating == other.rating == pytest.approx(25)


def test_an_entrant_may_have_a_label_and_a_config_or_be_a_function(place):
    @trialyard.policy
    def mine(seed):
        return 3

    entrants = [Entrant("rich", "low", {"amount": 9}), "same=high", mine]
    result = trialyard.tournament(entrants=entrants, games=1, **place)
    assert table(result) == [("rich", 4, 0, 0, 0), ("mine", 0, 2, 2, 0), ("same", 0, 2, 2, 0)]
    with pytest.raises(trialyard.UsageError, match="function mine"):
        trialyard.tournament(resume=True, **place)
    assert trialyard.tournament(entrants=[mine], resume=True, **place).ranking == result.ranking


def test_a_crash_is_neither_a_loss_nor_a_zero_even_in_an_optional_seat(place):
    whole = trialyard.tournament(entrants=["low", "middle"], games=2, **place)
    result = trialyard.tournament(entrants=["broken"], resume=True, **place)
    assert table(result)[-1] == ("broken", 0, 0, 0, 8)
    assert result.ranking[:-1] == whole.ranking


def test_a_failed_environment_counts_for_both(cli):
    done = cli("tournament", "shaky", "--entrant=low", "--entrant=high", "--games=2", "--seed=0")
    assert done.returncode == 1
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["1", "high", "-", "2"] in rows
    assert [row[4:] for row in rows if row[1:2] == ["low"] and row[4:]] == [["0", "0", "2", "2"]]


def test_remote_entrants_and_orchestrators(cli, league):
    with served("serve", "high", "--port", 0, cwd=league) as service:
        arguments = ["--entrant", "low", "--entrant", f"high@{service.url}", "--games=1", "--json"]
        here = json.loads(cli("tournament", *arguments).stdout)["ranking"]
        with served("orchestrator", "--port", 0, "--no-record", cwd=league) as yard:
            there = cli("tournament", *arguments, "--orchestrator", yard.url)
    assert json.loads(there.stdout)["ranking"] == here
    assert [(each["entrant"], each["wins"]) for each in here] == [("high", 2), ("low", 0)]
    assert " ".join(here[0]) == "entrant rating uncertainty wins draws losses failures unscored"


def test_a_hosted_game_gets_its_arguments_and_a_manual_one_a_pace(place):
    game, entrants = "pettingzoo:classic/rps-v2", ["a=random", "b=random"]
    hosted = trialyard.tournament(game, entrants=entrants, games=1, args={"max_cycles": 2}, **place)
    assert [each.ticks for each in hosted.trials] == [2, 2]
    manual = {"entrants": ["low", "high"], "games": 1, "settings": {"tick_interval": "manual"}}
    assert table(trialyard.tournament(**manual, tick_interval=0, **place))[0][:2] == ("high", 2)


def test_named_seats_are_contested(place):
    result = trialyard.tournament(entrants=["low", "high"], seats=["clerk", "bo"], **place)
    assert {trial.returns["clerk"] for trial in result.trials} == {-2, 3}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"entrants": ["low"]}, "two entrants or more"),
        ({"entrants": "low"}, "is a list"),
        ({"entrants": ["low", "low"]}, "its own label"),
        ({"entrants": ["low", "hihg"]}, '--entrant hihg: .*Did you mean "high"'),
        ({"seats": ["ana"]}, "two different seats"),
        ({"seats": "ana"}, "list of two names"),
        ({"seats": ["ana", "bob"]}, 'no seat "bob"'),
        ({"actors": {"ana": "low"}}, 'entrants play the seat "ana"'),
        ({"games": -1}, "whole number"),
    ],
)
def test_mistakes_are_refused_before_any_game(place, arguments, message):
    with pytest.raises(trialyard.UsageError, match=message):
        trialyard.tournament(**{"entrants": ["low", "high"]} | arguments, **place)


def test_the_missing_extra_is_named_before_any_game(place, monkeypatch):
    monkeypatch.setitem(sys.modules, "openskill", None)
    with pytest.raises(trialyard.UsageError, match=r"trialyard\[data\]"):
        trialyard.tournament(entrants=["low", "high"], **place)
    with records.open(place["store"]) as store:
        assert store.count() == 0


def test_ratings_follow_the_totals_in_any_order_and_firm_up():
    points = {("a", "b"): 6, ("b", "a"): 4, ("b", "c"): 7, ("c", "b"): 3}
    few = ratings("abc", points)
    assert few == ratings("cba", dict(reversed(points.items())))
    many = ratings("abc", {pair: count * 10_000 for pair, count in points.items()})
    assert many["a"][0] > many["b"][0] > many["c"][0]
    assert many["a"][1] < few["a"][1] / 50
    # Bradley-Terry with OpenSkill's beta: 60% is a gap of sqrt(2) * 25 / 6 * ln(1.5).
    assert many["a"][0] - many["b"][0] == pytest.approx(2.389, abs=0.02)
