"""Participants that raise, leave, are late or fall behind."""

import pytest
from arena_pb2 import Move, Note, Sight
from arena_scripts import (
    action_sets,
    counter,
    echo,
    ends_at_once,
    events,
    everyone,
    flag,
    mute,
    raise_flag,
    turns,
    until,
)

import trialyard
from trialyard._sessions.internals import inbox_of

SHORT = 0.05
OPTIONAL = {"actors.bo.optional": True}


def divide(number):
    return 1 // (2 - number)


async def environment_crashes(session):
    session.start(everyone(0))
    async for tick in action_sets(session):
        session.produce_observations(everyone(divide(tick)))


async def actor_crashes(session):
    async for seen in turns(session):
        session.do_action(Move(number=divide(seen.tick_id)))


@pytest.mark.parametrize(
    ("culprit", "part", "ticks"),
    [("env", {"environment": environment_crashes}, 3), ("bo", {"bo": actor_crashes}, 2)],
)
async def test_an_exception_fails_its_own_trial_only(stage, culprit, part, ticks):
    bystander = await stage.start(bo=waits_to_go_on, max_ticks=2)
    play = await stage.play(**part)
    assert (play.failure, play.result.ticks) == ((culprit, 2, "code"), ticks)
    error = play.result.error
    assert error.message.startswith("ZeroDivisionError")
    assert "test_failures.py" in error.traceback
    assert "return 1 // (2 - number)" in error.traceback
    assert "_sessions" not in error.traceback
    ana = await play.seen_by("ana")
    assert (ana.outcome, set(ana.types)) == ("failed", {"ACTIVE"})
    bystander.raise_flag("go on")
    assert (await bystander.end()).outcome == "truncated"


async def waits_to_go_on(session):
    async for _ in turns(session):
        await flag(session, "go on")
        session.do_action(Move())


async def exits(session):
    raise SystemExit(3)


async def returns_unstarted(session):
    pass


@pytest.mark.parametrize("actor", [exits, returns_unstarted, "misspelt"])
async def test_an_actor_lost_while_pending_keeps_the_environment_out(stage, link, actor):
    if (actor, link) == ("misspelt", "local"):
        with pytest.raises(trialyard.ProjectError, match='unknown actor implementation "misspelt"'):
            await stage.play(bo=actor)
        return
    play = await stage.play(bo=actor)
    assert play.failure == ("bo", 0, "code")
    assert not (play.folder / "env.record").exists()


async def leaves_at_tick_1(session):
    async for seen in turns(session):
        if seen.tick_id == 1:
            return
        session.do_action(Move())


async def never_ends(session):
    session.start(everyone(0))
    async for _ in action_sets(session):
        return


async def test_returning_too_early_is_a_failure(stage):
    assert (await stage.play(bo=leaves_at_tick_1)).failure == ("bo", 1, "code")
    play = await stage.play(never_ends)
    assert play.failure == ("env", 0, "code")
    assert "end()" in play.result.error.message


@pytest.mark.parametrize(
    ("default", "stand_in"),
    [({}, "UNAVAILABLE"), ({"actors.bo.default_action": {"number": 7}}, 7)],
)
async def test_an_optional_actors_crash_is_a_warning(stage, default, stand_in):
    play = await stage.play(bo=actor_crashes, max_ticks=4, settings=OPTIONAL | default)
    assert (play.result.outcome, play.result.error) == ("truncated", None)
    actions = (await play.seen_by("env")).only("actions")
    assert actions[2:] == [(2, [2, stand_in]), (3, [3, stand_in])]
    [warning] = play.warnings
    assert '"bo"' in warning
    assert "return 1 // (2 - number)" in warning


async def test_a_trial_goes_on_when_every_optional_actor_is_lost(stage):
    settings = OPTIONAL | {"actors.ana.optional": True}
    play = await stage.play(ana=exits, bo=actor_crashes, max_ticks=200, settings=settings)
    assert (play.result.outcome, play.result.ticks) == ("truncated", 200)


async def crashes_afterwards(session):
    await (ends_at_once if session.name == "env" else echo)(session)
    raise OSError(f"{session.name} cannot save")


async def test_a_crash_after_the_last_observations_is_a_warning(stage):
    play = await stage.play(crashes_afterwards, bo=crashes_afterwards)
    assert (play.result.outcome, play.result.error) == ("finished", None)
    last_lines = sorted(warning.splitlines()[-1] for warning in play.warnings)
    assert last_lines == ["OSError: bo cannot save", "OSError: env cannot save"]


async def test_a_late_required_actor_fails_the_trial(stage):
    play = await stage.play(bo=mute, settings={"actors.bo.response_timeout": SHORT})
    assert (play.failure, play.result.ticks) == (("bo", 0, "timeout"), 0)
    assert "response_timeout" in play.result.error.message
    assert (await play.seen_by("env")).events == []


async def answers_tick_0_late(session):
    first = True
    async for seen in turns(session):
        if first:
            await until(lambda seen=seen: session.get_tick_id() > seen.tick_id)
        session.do_action(Move(number=-1 if first else seen.tick_id))
        first = False


async def ends_when_bo_acts(session):
    session.start(everyone(0))
    async for event in events(session):
        if event.actions:
            acted = event.actions[1].action is not None
            (session.end if acted else session.produce_observations)(everyone(0))


async def test_a_late_optional_actor_misses_only_that_tick(stage):
    settings = OPTIONAL | {"actors.bo.response_timeout": 2 * SHORT}
    play = await stage.play(ends_when_bo_acts, bo=answers_tick_0_late, settings=settings)
    assert play.result.outcome == "finished"
    *missed, (tick, actions) = (await play.seen_by("env")).only("actions")
    assert missed[0] == (0, [0, "UNAVAILABLE"])
    assert actions == [0, tick]


async def never_answers(session):
    session.start(everyone(0))
    async for _ in events(session):
        pass


async def test_a_late_environment_fails_the_trial(stage):
    play = await stage.play(never_answers, settings={"environment.response_timeout": SHORT})
    assert play.failure == ("env", 0, "timeout")


async def test_inactivity_fails_the_trial(stage):
    play = await stage.play(bo=mute, settings={"max_inactivity": SHORT})
    assert play.failure[1:] == (0, "timeout")
    assert "max_inactivity" in play.result.error.message


async def never_starts(session):
    await until(session.is_trial_over)


async def test_an_optional_actor_that_never_starts_is_given_up(stage):
    settings = OPTIONAL | {"actors.bo.initial_connection_timeout": SHORT}
    play = await stage.play(bo=never_starts, max_ticks=1, settings=settings)
    assert (await play.seen_by("env")).only("actions") == [(0, [0, "UNAVAILABLE"])]


FLOOD = 3_000


async def floods_bo(session):
    """Only ana acts, so nothing but bo's backlog can hold the trial."""
    session.start([("ana", Sight())], acting=["ana"])
    async for event in events(session):
        if event.messages:  # it follows bo's report of its backlog, so the hold is in place
            session.produce_observations([("ana", Sight())], acting=["ana"])
            raise_flag(session, "held")
        elif event.actions and session.get_tick_id() == 0:
            for _ in range(FLOOD):
                session.send_message(Note(), ["bo"])
        elif event.actions:
            session.end(everyone(2))


async def reads_when_told(session):
    session.start()
    await until(lambda: inbox_of(session).unread == FLOOD)
    session.send_message(Note(), ["env"])
    await flag(session, "read")
    async for _ in events(session):
        pass


async def flags_tick_1(session):
    async for seen in turns(session):
        raise_flag(session, f"tick {seen.tick_id}")
        session.do_action(Move())


async def test_a_slow_reader_holds_its_own_trial_and_no_other(stage):
    in_one_burst = {"environment.endpoint": ""}  # so that bo's link has a backlog too
    slow = await stage.start(floods_bo, ana=flags_tick_1, bo=reads_when_told, settings=in_one_burst)
    await slow.flag("held")
    assert (await stage.play(counter, max_ticks=20)).result.ticks == 20
    assert not (slow.folder / "tick 1").exists()
    slow.raise_flag("read")
    assert (await slow.end()).outcome == "finished"
    assert len((await slow.seen_by("bo")).only("message")) == FLOOD
