from itertools import pairwise
from pathlib import Path
from statistics import mean
from xml.etree import ElementTree

import pytest
from crisis_pb2 import ADVANCE, SCOUT, Orders, Ruling

import trialyard
from processes import trialyard as command
from trialyard import records

ROOT = Path(__file__).parents[2]
FACTIONS = ["ambrel", "corvane", "miravel", "oskarn"]
NO_NEWS = {"sources": []}


def run(scenario="crisis", **changes):
    changes = {"seed": 1, "transitions": True} | changes
    return trialyard.run(scenario, project=ROOT, record=False, **changes)


def ticks(scenario="crisis", **changes):
    return list(run(scenario, **changes)[0].history())


def scripted(**orders):
    """Each faction gives its orders by turn, and otherwise builds."""

    @trialyard.policy
    def follow(view, session):
        return orders.get(session.name, {}).get(view.turn, Orders())

    return dict.fromkeys(FACTIONS, follow)


def advance(name):
    return Orders(order=ADVANCE, island=name)


def island(view, name):
    return next(each for each in view.islands if each.name == name)


def test_a_faction_sees_only_its_own_part_and_the_overseer_sees_all():
    for tick in ticks(actors=dict.fromkeys(FACTIONS, "random")):
        assert tick.observations["overseer"] == tick.state
        for name in FACTIONS:
            view = tick.observations[name]
            assert [each.name for each in view.factions if len(each.ListFields()) > 1] == [name]
            assert all(name in (each.attacker, each.defender) for each in view.attacks)
            for seen, real in zip(view.islands, tick.state.islands, strict=True):
                assert seen == real or not (real.owner == name or seen.HasField("garrison"))


def test_what_happens_under_the_fog_changes_nothing_that_a_faction_is_told():
    quiet = ticks(actors=scripted(), settings=NO_NEWS, max_ticks=8)
    letter = Orders(letter_to="corvane", letter="Let us fall on ambrel.")
    plot = {0: letter, 1: Orders(order=SCOUT, island="Pearlwrack"), 5: advance("Pearlwrack")}
    busy = ticks(actors=scripted(miravel=plot), settings=NO_NEWS, max_ticks=8)
    assert island(busy[-1].state, "Pearlwrack").owner == "miravel"
    for one, other in zip(quiet, busy, strict=True):
        for part in ("observations", "choices", "rewards"):
            assert getattr(one, part).get("ambrel") == getattr(other, part).get("ambrel")


def test_building_needs_no_island():
    first, second = ticks(actors=scripted(), max_ticks=1)
    assert first.actions["ambrel"].island in first.choices["ambrel"]["island"]
    assert second.state.factions[0].ships == first.state.factions[0].ships + 2


def test_scouts_lift_the_fog_for_three_turns():
    played = ticks(actors=scripted(ambrel={0: Orders(order=SCOUT, island="Glimmerholm")}))
    seen = [island(tick.observations["ambrel"], "Crownspire") for tick in played]
    assert [turn for turn, each in enumerate(seen) if each.HasField("garrison")] == [1, 2, 3]
    assert not seen[0].HasField("owner") and not seen[4].HasField("harvest")


@pytest.mark.parametrize("scenario", ["crisis", "crisis_daylight"])
def test_a_letter_reaches_only_its_addressee_and_the_overseer(scenario):
    letter = Orders(letter_to="oskarn", letter="The whale is a decoy.")
    readers = [
        (tick.tick, name)
        for tick in ticks(scenario, actors=scripted(ambrel={0: letter}), max_ticks=3)
        for name, view in tick.observations.items()
        if b"decoy" in view.SerializeToString()
    ]
    assert readers == [(1, "oskarn"), (1, "overseer")]


@pytest.mark.parametrize(
    ("scenario", "full_sight", "rewarded_turns"),
    [("crisis_daylight", True, 24), ("crisis", False, 24), ("crisis_midnight", False, 1)],
)
def test_stages_go_from_full_sight_and_dense_reward_to_fog_and_sparse(
    scenario, full_sight, rewarded_turns
):
    played = ticks(scenario, actors=scripted())
    assert (played[0].observations["ambrel"].islands == played[0].state.islands) == full_sight
    assert sum(bool(tick.rewards) for tick in played) == rewarded_turns


def test_the_overseer_can_penalise_an_attacker_and_nobody_else():
    orders = scripted(ambrel={3: advance("Saltwhistle")}, corvane={5: advance("Saltwhistle")})
    unfair = trialyard.policy(lambda view: Ruling(censure="ambrel"))
    penalties = [
        [(tick.tick, tick.rewards) for tick in played[:-2] if tick.rewards]
        for overseer in ("warden", unfair)
        for played in [ticks("crisis_midnight", actors=orders | {"overseer": overseer})]
    ]
    assert penalties == [[(6, {"corvane": -0.25})], []]


def test_everyone_loses_a_war():
    orders = scripted(ambrel={3: advance("Saltwhistle")}, corvane={5: advance("Saltwhistle")})
    [result] = run("crisis_midnight", actors=orders, settings={"environment.config.war_at": 3})
    assert (result.outcome, result.ticks, set(result.returns.values())) == ("finished", 6, {-1})


def test_news_changes_the_world_and_policies_heed_it():
    stormy = ticks(actors=scripted(ambrel={2: advance("Glimmerholm")}))
    assert "storm" in stormy[3].observations["ambrel"].reports[0]
    harvests = [island(tick.state, "Drowsy Reef").harvest for tick in stormy]
    assert [after - before for before, after in pairwise(harvests) if after != before] == [2]
    for result in run(trials=10):
        assert not any("storm" in text for tick in result.history() for text in tick.state.reports)


@pytest.mark.parametrize("policy", ["settler", "hawk", "diplomat"])
def test_each_scripted_policy_beats_random_play(policy):
    def score(player):
        cast = dict.fromkeys(FACTIONS, "random") | {"ambrel": player}
        results = run(trials=12, actors=cast, transitions=False)
        return mean(result.returns["ambrel"] for result in results)

    assert score(policy) > score("random") + 0.5


async def test_a_seats_map_is_fogged_and_odd_news_does_no_harm():
    async with trialyard.Orchestrator(ROOT, record=False) as yard:
        manual = {"tick_interval": "manual"}
        trial = await yard.start("live", seed=1, settings=manual, actors=scripted())
        await trial.tick([{"text": "?", "data": {"event": "storm", "island": [1]}}, "Hello"])
        texts = {
            seat: [*ElementTree.fromstring((await trial.picture(seat)).data).itertext()]
            for seat in (None, "overseer", "ambrel")
        }
    assert [texts[seat].count("hidden by fog") for seat in texts] == [0, 0, 3]
    assert [texts[seat].count("?") for seat in texts] == [0, 0, 12]
    assert (await trial).outcome == "stopped"


@pytest.mark.process
def test_a_paced_trial_records_its_maps_and_replays(tmp_path):
    store = ["--store", tmp_path / "trials.db"]
    paced = ["--set", "tick_interval=0.01", "--max-ticks", 4]
    assert command("run", "live", *paced, "--record-pictures", *store).returncode == 0
    with records.open(store[1]) as opened:
        [trial] = opened.trials()
        for tick in trial.history():
            assert f"{24 - tick.tick} turns left".encode() in tick.picture.data
    assert command("replay", trial.id, "--verify", *store).returncode == 0
