from contextlib import asynccontextmanager
from statistics import mean

import pytest
from review_pb2 import APPROVE, REQUEST_CHANGES, STYLE, Action, Config, Neighbour, Observation

import trialyard
from actors.review import rule_based
from environments.review import review
from processes import ROOT
from trialyard import records
from trialyard.testing import ActorInfo, MockEnvironmentSession, check_environment

SCENARIOS = ["review_style", "review_logic", "review_cross_module"]
MODULES = ["catalog", "discounts", "money", "orders", "shipping", "stock"]
SEAT = [ActorInfo("reviewer", "reviewer")]


def run(scenario, reviewer="rule_based", trials=8, **options):
    actors = {"reviewer": reviewer}
    return trialyard.run(
        scenario, project=ROOT, record=False, seed=0, trials=trials, actors=actors, **options
    )


def returns(scenario, reviewer):
    results = run(scenario, reviewer)
    assert {result.outcome for result in results} == {"finished"}
    return [result.returns["reviewer"] for result in results]


@trialyard.policy
def approve_all(observation):
    return Action(verdict=APPROVE)


@trialyard.policy
def flag_all(observation):
    if observation.actions_left == 1:
        return Action(verdict=REQUEST_CHANGES)
    return Action(flag_line=len(observation.flagged_lines) + 1)


class Desk:
    """Plays the reviewer, with the answer key at hand."""

    def __init__(self, session, event):
        self.session, self.event = session, event

    @property
    def seen(self):
        return self.event.observed["reviewer"]

    @property
    def faults(self):
        return self.event.state[self.seen.module]

    async def do(self, action=None, **fields):
        self.session.send_events(actions=[action or Action(**fields)])
        self.event = await self.session.receive_events()
        return sum(reward.value for reward in self.event.rewards)

    async def skip_to(self, wanted):
        while not wanted(self.faults):
            await self.do(verdict=APPROVE)


@asynccontextmanager
async def reviewing(seed=0, **config):
    async with MockEnvironmentSession("r", Config(**config), SEAT, review, seed=seed) as session:
        yield Desk(session, await session.receive_events())


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_rules_beat_chance_and_flagging_everything_is_worse_than_doing_nothing(scenario):
    rules, idle = returns(scenario, "rule_based"), returns(scenario, approve_all)
    assert mean(rules) > max(mean(returns(scenario, "random")), mean(idle)) + 1
    assert all(a < b for a, b in zip(returns(scenario, flag_all), idle, strict=True))


async def test_a_find_pays_once_and_other_flags_cost():
    async with reviewing() as desk:
        await desk.skip_to(bool)
        fault = desk.faults[0]
        assert await desk.do(flag_line=fault["lines"][0]) == 1
        assert fault["explanation"] in desk.seen.feedback
        assert await desk.do(flag_line=fault["lines"][0]) == -0.5
        assert "already flagged" in desk.seen.feedback
        assert await desk.do(flag_line=1) == -0.5
        assert desk.seen.feedback == "Nothing is wrong with line 1."
        assert await desk.do(verdict=REQUEST_CHANGES) == 0.5


async def test_a_fault_on_several_lines_pays_once():
    def spread(faults):
        return [fault["lines"] for fault in faults if len(fault["lines"]) > 1]

    async with reviewing(seed=1) as desk:
        await desk.skip_to(spread)
        first, *_, last = spread(desk.faults)[0]
        assert await desk.do(flag_line=last) == 1
        assert await desk.do(flag_line=first) == -0.5


@pytest.mark.parametrize(
    ("faulty", "verdict", "reward"),
    [
        (False, APPROVE, 0.5),
        (False, REQUEST_CHANGES, -0.5),
        (True, APPROVE, -0.5),
        (True, REQUEST_CHANGES, 0),
    ],
)
async def test_verdicts_with_no_flag(faulty, verdict, reward):
    async with reviewing() as desk:
        await desk.skip_to(lambda faults: bool(faults) == faulty)
        module = desk.seen.module
        assert await desk.do(verdict=verdict) == reward
        assert module in desk.seen.feedback
        assert desk.seen.module != module


async def test_neighbours_come_from_the_import_graph_and_can_be_read():
    async with reviewing(modules=["shipping", "money"]) as desk:
        assert (desk.seen.imports, desk.seen.imported_by) == (["catalog", "money"], ["orders"])
        assert desk.seen.source.startswith(' 1 | """What it costs')
        assert await desk.do(read_neighbour="shop/Money.py") == 0
        assert desk.event.choices["reviewer"]["read_neighbour"] == ["catalog", "orders"]
        (money,) = desk.seen.neighbours
        assert await desk.do(read_neighbour="money") == -0.1
        for name in ("catalog", "orders"):
            await desk.do(read_neighbour=name)
        assert desk.event.choices["reviewer"]["read_neighbour"] == []
        await desk.do(verdict=APPROVE)
        assert (desk.seen.source, desk.seen.neighbours) == (money.source, [])


@pytest.mark.parametrize(
    ("fields", "feedback"),
    [
        ({"flag_line": 0}, "There is no line 0"),
        ({"flag_line": -3}, "There is no line -3"),
        ({"flag_line": 999}, "There is no line 999"),
        ({"read_neighbour": "../planter"}, "Its neighbours are catalog, money, orders."),
        ({"read_neighbour": "stock"}, "shipping has no neighbour 'stock'"),
        ({}, "An action needs one of"),
        ({"verdict": 99}, "An action needs one of"),
    ],
)
async def test_a_bad_action_gets_feedback(fields, feedback):
    async with reviewing(modules=["shipping"]) as desk:
        assert await desk.do(**fields) < 0
        assert feedback in desk.seen.feedback
        assert not desk.event.done


async def test_the_reviewer_is_never_shown_the_answers():
    async with reviewing() as desk:
        secrets = [fault["explanation"] for faults in desk.event.state.values() for fault in faults]
        shown = []
        while not desk.event.done:
            lines = len(desk.seen.source.splitlines())
            assert desk.event.choices["reviewer"]["flag_line"] == list(range(1, lines + 1))
            await desk.do(verdict=APPROVE)
            shown.append(f"{desk.seen} {desk.event.info}")
    assert secrets
    assert not [secret for secret in secrets if secret in "".join(shown)]


def test_the_same_seed_gives_the_same_trial_and_another_seed_does_not():
    def rows(result):
        return [(row.observation, row.action, row.reward) for row in result.transitions()]

    seeds = [{"seed": 4}, {"seed": 4}, {"seed": 5}]
    first, again, other = map(rows, run("review_logic", trials=seeds, transitions=True))
    assert first == again != other


def test_a_reviewer_who_never_decides_runs_out_of_actions():
    (result,) = run("review_logic", trialyard.policy(lambda observation: Action()), trials=1)
    assert (result.outcome, result.ticks) == ("finished", 12 * len(MODULES))


async def test_the_environment_keeps_the_contract():
    events = await check_environment(review, SEAT, {"reviewer": (Observation, Action)}, Config())
    assert list(events[-1].state) == MODULES
    assert "The review is over" in events[-1].observed["reviewer"].feedback


def test_the_config_picks_the_modules():
    settings = {"environment.config.modules": ["stock", "Money.py", "stock"]}
    (result,) = run("review_style", approve_all, trials=1, settings=settings, transitions=True)
    assert [row.observation.module for row in result.transitions()] == ["stock", "money"]


def test_an_unknown_module_in_the_config_is_named():
    (result,) = run("review_style", trials=1, settings={"environment.config.modules": ["mony"]})
    assert result.outcome == "failed"
    assert "'mony'" in result.error.message
    assert ", ".join(MODULES) in result.error.message


async def test_the_rules_find_every_fault_of_style():
    for seed in range(5):
        async with reviewing(seed, faults=[STYLE]) as desk:
            while not desk.event.done:
                assert await desk.do(rule_based(desk.seen)) >= 0
        assert all(fault["found"] for faults in desk.event.state.values() for fault in faults)


@pytest.mark.parametrize(
    ("parameters", "expected"), [("width, height", (APPROVE, 0)), ("height, width", (0, 3))]
)
def test_the_rules_work_on_code_from_elsewhere(parameters, expected):
    seen = Observation(
        source="1 | from .shapes import frame\n"
        "2 | def page(width: int, height: int):\n"
        "3 |     return frame(width, height)",
        imports=["shapes"],
        neighbours=[Neighbour(module="shapes", source=f"1 | def frame({parameters}): ...")],
        actions_left=5,
    )
    action = rule_based(seen)
    assert (action.verdict, action.flag_line) == expected


def test_reviewers_are_compared_on_the_tasks_by_return_and_by_score(tmp_path):
    place = {"project": ROOT, "store": tmp_path / "trials.db"}
    vary = {"actors.reviewer.implementation": ["random", "rule_based"]}
    results = trialyard.run("review", trials=6, samples=2, vary=vary, seed=0, **place)
    assert len(results) == 24 and {"style-0", "cross_module-1"} < {each.task for each in results}
    assert trialyard.score(scorer="findings", **place).scored == 24
    by_return, by_score = (trialyard.report(score=s, **place).to_json() for s in (None, "findings"))
    for group in by_return["groups"]:
        assert group["parts"].keys() == {"flags", "verdicts", "waste"}
        assert sum(group["parts"].values()) == pytest.approx(group["mean"])
    for report in (by_return, by_score):
        assert report["comparisons"][0]["interval"][0] > 0


def scored(tmp_path, reviewer, **options):
    place = {"project": ROOT, "store": tmp_path / "trials.db"}
    actors = {"reviewer": reviewer}
    (result,) = trialyard.run("review_style", seed=0, actors=actors, **options, **place)
    trialyard.score(scorer="findings", **place)
    with records.open(place["store"]) as store:
        score, *notes = store.notes(result)
        return score["value"], notes, list(store.trial(result.id).history())


def test_the_reviewers_notes_on_each_module_are_stored(tmp_path):
    score, notes, ticks = scored(tmp_path, "rule_based")
    assert score == 1
    assert [note["name"] for note in notes] == [f"review.{module}" for module in MODULES]
    for module, note in zip(MODULES, notes, strict=True):
        faults, said = ticks[-1].state[module], note["value"]
        assert said["verdict"] == ("REQUEST_CHANGES" if faults else "APPROVE")
        assert len(said["flags"]) == len(faults) and all(f["comment"] for f in said["flags"])
        assert ticks[note["tick"]].observations[note["actor"]].module == module


def test_a_review_that_is_cut_short_or_finds_nothing_is_scored(tmp_path):
    vague = trialyard.policy(lambda observation: Action(comment="Hmm."))
    score, (note,), _ = scored(tmp_path, vague, max_ticks=2)
    assert score == 0
    assert note["value"] == {"verdict": None, "flags": [], "read": [], "comments": ["Hmm."] * 2}
