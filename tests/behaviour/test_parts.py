"""Named rewards."""

import enum
from pathlib import Path

import pytest
from arena_pb2 import Move
from arena_scripts import action_sets, events, everyone, note, turns

import trialyard
from trialyard.testing import MockActorSession, SentReward


class Rubric(enum.StrEnum):
    STYLE = "style"


async def grades(session):
    session.start(everyone(0))
    async for _ in action_sets(session):
        session.add_reward(4, 1, ["ana"])
        session.add_reward(2, 0.5, ["*"], part=Rubric.STYLE)
        session.add_reward(8, 1, ["ana"], part="räson")
        session.end(everyone(1))


async def applauds(session):
    async for _ in turns(session):
        session.add_reward(16, 1, ["ana"], part="style")
        session.do_action(Move())


async def notes_parts(session):
    session.start()
    async for event in events(session):
        if event.observation:
            session.do_action(Move())
        for reward in event.rewards:
            note(session, {each.value: each.part for each in reward.all_sources()})


@pytest.fixture
async def yard(tmp_path):
    async with trialyard.Orchestrator(Path(__file__).parent, store=tmp_path / "trials.db") as yard:
        yield yard


async def test_a_name_reaches_the_record_and_the_actor(stage, link):
    play = await stage.play(grades, ana=notes_parts, bo=applauds)
    names = {16: "style", 4: None, 2: "style", 8: "räson"}
    assert play.result.returns == {"ana": 29, "bo": 1}
    sources = next(play.result.history()).reward_sources
    assert {each["value"]: each["part"] for each in sources} == names
    assert {row.actor: row.parts for row in play.result.transitions()} == {
        "ana": {"style": 17, "räson": 8},
        "bo": {"style": 1},
    }
    received = (await play.seen_by("ana")).notes
    if link == "cogment":
        assert received == [dict.fromkeys(names)]
        assert any("without the names" in text for text in play.result.warnings)
    else:
        assert (received, play.warnings) == ([names], [])


def play(*parts, actor=lambda observation: 0):
    async def environment(session):
        session.start([("*", 0)])
        async for _ in session.all_events():
            for part in parts:
                session.add_reward(1, 1, ["ana"], part=part)
            session.end([("*", 1)])

    actors = {"ana": trialyard.policy(actor)}
    return trialyard.run(environment=environment, actors=actors, record=False, transitions=True)[0]


@pytest.mark.parametrize("part", ["", " ", 3, b"style", ["style"], "x" * 101, "a\nb", "\ud800"])
def test_a_bad_name_raises_in_the_senders_code(part):
    error = play(part).error
    assert "1 to 100 printable characters" in error.message and "add_reward" in error.traceback


def test_too_many_names_raise_in_the_senders_code(monkeypatch):
    monkeypatch.setenv("TRIALYARD_MAX_PARTS", "2")
    assert play("a", "b", "a").outcome == "finished"
    assert '2 (TRIALYARD_MAX_PARTS) different parts, and "c"' in play("a", "b", "c").error.message


def test_a_reward_counts_without_its_name_if_others_took_the_trials_room(monkeypatch):
    def vain(observation, session):
        session.add_reward(10, 1, ["ana"], part="vanity")
        return 0

    monkeypatch.setenv("TRIALYARD_MAX_PARTS", "2")
    result = play("a", "b", actor=vain)
    (row,) = result.transitions()
    assert (row.reward, row.parts) == (12, {"vanity": 10, "a": 1})
    assert "TRIALYARD_MAX_PARTS" in result.warnings[0]


async def test_a_mock_session_gives_and_shows_names():
    async def echoes(session):
        session.start()
        async for event in session.all_events():
            for source in (each for reward in event.rewards for each in reward.all_sources()):
                session.add_reward(source.value, 1, ["bo"], part=source.part)
            if event.observation:
                session.do_action(Move())

    async with MockActorSession(echoes) as session:
        await session.observe(Move())
        session.reward(3, part="style")
        await session.observe(Move())
    assert session.rewards == [SentReward(3, 1, ["bo"], part="style")]
    assert session.rewards != [SentReward(3, 1, ["bo"])]
    assert tuple(session.rewards[0]) == (3, 1, ["bo"], -1, None)
