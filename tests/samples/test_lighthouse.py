from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest
from lighthouse_pb2 import KEEPER, LOOKOUT, WRECKER, Action, Talk

import trialyard
from environments.lighthouse.drawing import draw_table

ROOT = Path(__file__).parents[2]
NAMES = ["edda", "finn", "greta", "hugo", "isla"]


def run(scenario="lighthouse", **changes):
    changes = {"seed": 1, "transitions": True} | changes
    return trialyard.run(scenario, project=ROOT, record=False, **changes)


def ticks(**changes):
    return list(run(**changes)[0].history())


def roles(tick):
    return {each.name: each.role for each in tick.state.islanders}


def dealt():
    """The wrecker, the lookout and the keepers of the usual seed."""
    deal = roles(ticks()[0])
    return sorted(deal, key=lambda name: [WRECKER, LOOKOUT, KEEPER].index(deal[name]))


def scripted(talks=(), votes=()):
    @trialyard.policy
    def follow(view):
        if view.round > view.rounds:
            return Action(vote=dict(votes).get(view.you, ""))
        return Action(talk=dict(talks).get(view.you, Talk()))

    return {"*": follow}


@pytest.mark.parametrize("scenario", ["lighthouse_four", "lighthouse", "lighthouse_six"])
def test_both_sides_win_among_scripts_and_clues_are_true(scenario):
    wins, wreckers = 0, set()
    for result in run(scenario, trials=60):
        first = next(result.history())
        deal = roles(first)
        (wrecker,) = (name for name in deal if deal[name] == WRECKER)
        assert list(deal.values()).count(LOOKOUT) == 1
        for name, view in first.observations.items():
            assert (wrecker in view.clue) == (deal[name] == LOOKOUT) and name not in view.clue
        wins += result.returns[wrecker] > 0
        wreckers.add(wrecker)
    assert 12 < wins < 36 and wreckers == set(deal)


def test_a_seat_is_told_only_its_own_role_and_clue():
    """Over many deals, all that reaches a seat before the end follows from those two."""
    told, deals = defaultdict(set), defaultdict(set)
    for result in run(trials=150, actors=scripted()):
        *before, _ = result.history()
        for name in NAMES:
            view = before[0].observations[name]
            known = name, view.role, frozenset(view.clue)
            parts = ("observations", "choices", "info", "rewards")
            told[known].add(repr([getattr(t, part).get(name) for t in before for part in parts]))
            deals[known].add(tuple(roles(before[0]).values()))
    assert {len(each) for each in told.values()} == {1}
    assert sum(len(each) > 1 for each in deals.values()) > 30
    assert not result.team_returns


async def test_a_seats_picture_shows_only_what_it_observes():
    async with trialyard.Orchestrator(ROOT, record=False) as yard:
        trial = await yard.start("lighthouse", seed=1, tick_interval="manual")
        await trial.tick()
        pictures = {name: (await trial.picture(name)).data.decode() for name in [*NAMES, None]}
        trial.stop(hard=True)
    deal = roles(ticks()[0])
    for seat, picture in pictures.items():
        words = list(ElementTree.fromstring(picture).itertext())
        assert ("wrecker" in words) == (seat is None or deal[seat] == WRECKER)
        assert ("lookout" in words) == (seat is None or deal[seat] == LOOKOUT)


def test_a_whisper_reaches_one_islander_and_nobody_else_can_tell():
    quiet = ticks(actors=scripted())
    busy = ticks(actors=scripted({"edda": Talk(whisper_to=" Finn", whisper="Trust me.")}))
    assert [each.text for each in busy[1].observations["finn"].heard] == ["Trust me."]
    for one, other in zip(quiet, busy, strict=True):
        for name in NAMES[2:]:
            assert one.observations[name] == other.observations[name]
            assert draw_table(one.observations[name]) == draw_table(other.observations[name])


def test_talk_is_one_short_line_and_a_whisper_to_nobody_is_not_said_aloud():
    talks = {
        "edda": Talk(say="a\nb" + "c" * 500),
        "finn": Talk(whisper_to="everyone", whisper="Secret"),
        "greta": Talk(whisper="Secret"),
    }
    (remark,) = ticks(actors=scripted(talks))[1].state.heard
    assert (remark.speaker, remark.to, remark.text) == ("edda", "everyone", "a b" + "c" * 277)


@pytest.mark.parametrize(
    ("votes", "returns"),
    [  # by index: the wrecker, the lookout, and three keepers
        ({0: 2, 1: 0, 2: 0, 3: 2}, [-1, 1.25, 1.25, 1, 1]),
        ({0: 1, 1: 0, 2: 0, 3: 0}, [1.25, -0.75, -0.75, -0.75, -1]),
        ({1: 0, 2: 3}, [1, -0.75, -1, -1, -1]),
        ({0: 0}, [1, -1, -1, -1, -1]),
    ],
    ids=["caught", "the lookout is found", "a tie", "no valid vote"],
)
def test_the_vote_decides(votes, returns):
    names = dealt()
    (result,) = run(actors=scripted(votes={names[a]: names[b] for a, b in votes.items()}))
    assert [result.returns[name] for name in names] == returns
    *_, last = result.transitions(names[1])
    assert last.parts["outcome"] == round(returns[1]) and sum(last.parts.values()) == returns[1]
    end = list(result.history())[-1]
    assert all(view.islanders == end.state.islanders for view in end.observations.values())


def test_scripts_are_swayed_by_what_a_person_might_write():
    _, lookout, *keepers = dealt()
    first = ticks()[0].observations
    voter = keepers[0]
    unknown = [name for name in NAMES if name not in (voter, *first[voter].clue)]
    for accused in unknown:
        text = f"Hm. I don't trust {accused.title()}, at all!"
        talk = scripted({lookout if accused != lookout else keepers[1]: Talk(say=text)})
        assert ticks(actors=talk | {voter: "sleuth"})[3].actions[voter].vote == accused


def test_random_players_keep_to_the_round():
    for tick in ticks(actors={"islander.*": "random"})[:-1]:
        moves = {action.WhichOneof("move") for action in tick.actions.values()}
        assert moves == {"vote" if tick.tick == 3 else "talk"}


def test_too_many_islanders_are_refused():
    seat = {"name": "kit", "actor_class": "islander"}
    (result,) = run("lighthouse_six", settings={"actors": [seat]})
    assert "four to six islanders, not 7" in result.error.message
