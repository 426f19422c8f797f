import json
import shutil
from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest

import trialyard
from processes import served
from processes import trialyard as command
from sql import rows
from trialyard import Entrant, records
from trialyard._eval.lineups import groups_of, lineups_of
from trialyard._eval.tournaments import stored_games

THREE = ["ana", "bo", "cy"]


def table(result):
    return [(s.entrant, s.wins, s.draws, s.losses, s.failures) for s in result.ranking]


def seatings(place, seats):
    with records.open(place["store"]) as store:
        return [tuple(t.implementations[seat] for seat in seats) for t in store.trials()]


@pytest.mark.parametrize("how", [{}, {"seats": ["red.*", "blue"]}])
def test_entrants_take_whole_teams(place, how):
    result = trialyard.tournament("doubles", entrants=["low", "high"], games=2, **how, **place)
    assert table(result) == [("high", 4, 0, 0, 0), ("low", 0, 0, 4, 0)]
    assert (result.seats, result.warnings) == (("red", "blue"), [])
    assert result.teams == {"red": ["ana", "bo"], "blue": ["cy", "di"]}
    assert Counter(seatings(place, [*THREE, "di"])) == {
        ("low", "low", "high", "high"): 2,
        ("high", "high", "low", "low"): 2,
    }
    again = trialyard.tournament("doubles", entrants=["middle"], resume=True, **how, **place)
    assert table(again) == [("high", 8, 0, 0, 0), ("middle", 4, 0, 4, 0), ("low", 0, 0, 8, 0)]


def test_the_sum_of_a_team_decides(place):
    settings = {"environment.config.bonus": 1.5}  # ana alone would win by it, but red does not
    result = trialyard.tournament(
        "doubles", entrants=["low", "middle"], games=1, settings=settings, **place
    )
    assert table(result)[0] == ("middle", 2, 0, 0, 0)


def test_a_member_that_crashes_is_its_entrants_failure(place):
    @trialyard.policy
    def weak_link(seed, session):
        return 1 / (session.name not in ("bo", "di"))

    result = trialyard.tournament("doubles", entrants=["low", weak_link], games=1, **place)
    assert table(result) == [("low", 0, 0, 0, 0), ("weak_link", 0, 0, 0, 2)]


def test_three_seats_rank_by_the_order_of_finishing(place):
    entrants = ["low", "high", "middle"]
    result = trialyard.tournament("four", entrants=entrants, seats=THREE, games=1, **place)
    assert table(result) == [("high", 12, 0, 0, 0), ("middle", 6, 0, 6, 0), ("low", 0, 0, 12, 0)]
    assert len(set(seatings(place, THREE))) == 6
    grown = trialyard.tournament(entrants=["same=high", "broken"], resume=True, **place)
    assert table(grown) == [
        ("high", 24, 12, 0, 0),
        ("same", 24, 12, 0, 0),
        ("middle", 12, 0, 24, 0),
        ("low", 0, 0, 36, 0),
        ("broken", 0, 0, 0, 36),
    ]
    assert grown.ranking[0].rating == pytest.approx(grown.ranking[1].rating)
    with records.open(place["store"]) as store:
        assert store.count() == 60
        assert stored_games(store, grown.run).result.ranking == grown.ranking


def test_two_entrants_share_three_seats_evenly_and_a_third_may_join(place):
    pair = trialyard.tournament("four", entrants=["low", "high"], seats=THREE, games=1, **place)
    assert table(pair) == [("high", 12, 0, 0, 0), ("low", 0, 0, 12, 0)]
    for seat in zip(*seatings(place, THREE), strict=True):
        assert Counter(seat) == {"low": 3, "high": 3}
    trio = trialyard.tournament(entrants=["middle"], resume=True, **place)
    assert [each.entrant for each in trio.ranking] == ["high", "middle", "low"]
    assert {each.id for each in pair.trials} < {each.id for each in trio.trials}


def test_one_wildcard_gives_each_of_its_seats_to_an_entrant(place):
    entrants = [Entrant(f"bids {n}", "low", {"amount": n}) for n in range(9)]
    result = trialyard.tournament("four", entrants=entrants, seats=["bidder.*"], games=1, **place)
    assert result.seats == (*THREE, "di")
    assert len(result.trials) < 50  # every four of the nine would play 504
    for worse, better in combinations(entrants, 2):
        assert result.wins[better.label][worse.label] > result.wins[worse.label][better.label] == 0
    late = Entrant("late", "low", {"amount": 9})
    grown = trialyard.tournament(entrants=[late], resume=True, **place)
    assert {each.id for each in result.trials} < {each.id for each in grown.trials}
    assert all(grown.wins["late"].values())


@pytest.mark.parametrize("sides", [2, 3, 4, 5, 8])
@pytest.mark.parametrize("count", [2, 3, 5, 9, 40])
def test_every_two_entrants_meet_and_each_has_every_side_equally_often(sides, count):
    labels = list(map(str, range(count)))
    lineups = lineups_of(labels, groups_of(labels, sides))
    first, *others = map(Counter, zip(*lineups, strict=True))
    assert all(each == first for each in others)
    assert max(first.values()) <= 2 * min(first.values())
    met = {frozenset(pair) for each in lineups for pair in combinations(set(each), 2)}
    assert len(met) == count * (count - 1) // 2
    if count == sides:
        assert len(set(Counter(pair for each in lineups for pair in pairwise(each)).values())) == 1


def test_a_wider_actor_fills_only_the_other_seats(place):
    how = {"entrants": ["low", "middle"], "games": 1, **place}
    trialyard.tournament("doubles", actors={"*": "high"}, **how)
    assert set(seatings(place, ["clerk", "ana"])) == {("high", "low"), ("high", "middle")}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seats": ["red", "bleu"]}, 'no seat or team "bleu". Did you mean "blue"'),
        ({"seats": ["red", "bidder"]}, r'Did you mean "bidder\.\*"'),
        ({"seats": ["red", "bo"]}, 'both have the seat "bo"'),
        ({"seats": ["red", "red.*"]}, 'both have the seat "ana"'),
        ({"actors": {"blue": "low"}}, 'entrants play the seat "cy"'),
        ({"settings": {"actors.red.implementation": "low"}}, 'entrants play the seat "ana"'),
        ({"settings": {"teams.blue": None, "teams.red": [*THREE, "di"]}}, "are teammates"),
    ],
)
def test_sides_that_cannot_be_contested_are_refused(place, arguments, message):
    with pytest.raises(trialyard.UsageError, match=message):
        trialyard.tournament("doubles", entrants=["low", "high"], **arguments, **place)


def test_the_report_names_what_was_contested_and_teammates(cli):
    flags = ["doubles", "--entrant=low", "--entrant=high", "--games=1"]
    teams = cli("tournament", *flags)
    assert "Contested: team red (ana, bo) vs team blue (cy, di)" in teams.stdout
    mates = cli("tournament", *flags, "--seat=ana", "--seat=bo", "--json")
    document = json.loads(mates.stdout)
    assert (document["seats"], document["teams"]) == (["ana", "bo"], {})
    assert '"ana" and "bo" are teammates in "red"' in document["warnings"][0]
    assert document["warnings"][0] in mates.stderr


async def cooperation(session):
    session.start([("*", 0)])
    async for event in session.all_events():
        if event.actions:
            names = [each.actor_name for each in session.get_active_actors()]
            bids = {name: each.action for name, each in zip(names, event.actions, strict=True)}
            for side in ("ana", "bo"), ("cy", "di"):
                session.add_reward(sum(bids[name] for name in side), 1.0, side)
            session.end([("*", 0)])


@trialyard.policy
def one(_):
    return 1


@trialyard.policy
def two(_):
    return 2


def test_nothing_but_draws_gets_a_hint_which_works():
    how = {"environment": cooperation, "entrants": [one, two], "games": 1, "record": False}
    drawn = trialyard.tournament(seats=["ana", "bo"], actors={"cy": one, "di": one}, **how)
    [hint] = drawn.warnings
    assert all(word in hint for word in ("Every game was drawn", "teams:", "--seat"))
    teams = {"teams": {"red": ["ana", "bo"], "blue": ["cy", "di"]}}
    decided = trialyard.tournament(seats=["red", "blue"], settings=teams, **how)
    assert (table(decided)[0], decided.warnings) == (("two", 2, 0, 0, 0), [])


class Hall:
    """One tick for many trials, in which each seat is paid its bid."""

    def __init__(self, size, config):
        self.size = size

    def reset(self, rows, seeds):
        return trialyard.VectorStep(dict.fromkeys([*THREE, "di"], seeds))

    def step(self, actions):
        bids = {seat: np.array(each, np.int64) for seat, each in actions.items()}
        return trialyard.VectorStep(bids, bids, terminated=np.ones(self.size, bool))


@trialyard.policy(vector=True)
def bids(observations, batch):
    return np.full(len(observations), 6 // batch.config["divisor"])


def test_teams_play_in_a_vector_where_a_crash_is_still_one_entrants(tmp_path):
    result = trialyard.tournament(
        environment=Hall,
        entrants=[Entrant(f"by {n}", bids, {"divisor": n}) for n in (1, 2, 0)],
        seats=["red", "blue"],
        settings={"teams": {"red": ["ana", "bo"], "blue": ["cy", "di"]}},
        games=2,
        vector=2,
        store=tmp_path / "trials.db",
    )
    assert table(result) == [("by 1", 4, 0, 0, 0), ("by 2", 0, 0, 4, 0), ("by 0", 0, 0, 0, 8)]
    assert result.trials[0].team_returns == {"red": 12, "blue": 6}


def test_a_tournament_from_before_teams_keeps_its_seats(place, tmp_path):
    root = shutil.copytree(place["project"], tmp_path / "copy")
    before = trialyard.tournament("four", entrants=["low", "high"], games=1, **place)
    rows(place["store"], "UPDATE runs SET details = json_remove(details, '$.contest')")
    file = root / "cogment.yaml"
    teams = "  four:\n    teams: {red: [ana, cy], blue: [bo, di]}\n"
    file.write_text(file.read_text().replace("  four:\n", teams))
    for entrant in "middle", "seeded":
        after = trialyard.tournament(entrants=[entrant], resume=True, **place | {"project": root})
        assert after.seats == ("ana", "bo")
        assert {each.id for each in before.trials} < {each.id for each in after.trials}


def test_teams_play_on_workers_and_at_another_orchestrator(cli, league, tmp_path):
    flags = ["doubles", "--entrant=low", "--entrant=high", "--games=1", "--json"]
    documents = [json.loads(cli("tournament", *flags, "--workers=1").stdout)]
    with served("orchestrator", "--port", 0, "--no-record", cwd=league) as yard:
        there = cli("tournament", *flags, "--seat=red", "--seat=blue", "--orchestrator", yard.url)
        documents.append(json.loads(there.stdout))
        flags += ["--entrant=broken", "--seat=red", "--seat=blue", "--orchestrator", yard.url]
        without_project = json.loads(command("tournament", *flags, cwd=tmp_path).stdout)
    assert without_project["wins"]["high"]["low"] == 2
    assert "Pass --project" in without_project["warnings"][0]
    for document in documents:
        assert document["wins"]["high"] == {"low": 2}
        assert document["trials"][0]["team_returns"] == {"red": -4, "blue": 6}
