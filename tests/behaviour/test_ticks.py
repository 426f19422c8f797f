"""Ticks, endings, stops and seeds."""

import random

import numpy
import pytest
from arena_pb2 import Move, Sight
from arena_scripts import (
    action_sets,
    counter,
    echo,
    ends_at_once,
    events,
    everyone,
    flag,
    mute,
    note,
    raise_flag,
    turns,
)


async def by_target(session):
    note(session, [(a.actor_name, a.actor_class_name) for a in session.get_active_actors()])
    session.start([("player.*", Sight(number=1)), ("cy", Sight(number=2))])
    async for tick in action_sets(session):
        if tick == 0:
            targets = ["judge.cy", "bo", "player.ana"]
            session.produce_observations([(to, Sight(number=n)) for n, to in enumerate(targets)])
        else:
            session.end(everyone(9))


async def test_the_actions_of_a_tick_answer_its_observations_in_cast_order(stage):
    play = await stage.play(by_target, "trio")
    assert (play.result.outcome, play.result.ticks, play.warnings) == ("finished", 2, [])
    environment, bo = await play.seen_by("env"), await play.seen_by("bo")
    assert environment.notes == [[("ana", "player"), ("bo", "player"), ("cy", "judge")]]
    assert environment.events == [("actions", 0, [1, 1, 2]), ("actions", 1, [2, 1, 0]), ("final",)]
    assert environment.types == ["ACTIVE", "ACTIVE", "FINAL"]
    assert bo.only("observation") == [(0, 1), (1, 1), (2, 9)]
    assert bo.types == ["ACTIVE", "ACTIVE", "ENDING", "FINAL"]
    assert environment.outcome == bo.outcome == "finished"
    assert bo.flags == (True, False)


@pytest.mark.parametrize(("limit", "ticks"), [("max_ticks", 3), ("max_steps", 4)])
async def test_a_limit_truncates_the_trial(stage, limit, ticks):
    play = await stage.play(settings={limit: 3})
    assert (play.result.outcome, play.result.ticks) == ("truncated", ticks)
    environment, ana = await play.seen_by("env"), await play.seen_by("ana")
    assert environment.types == ["ACTIVE"] * (ticks - 1) + ["ENDING", "FINAL"]
    assert ana.events[-2:] == [("observation", ticks, ticks), ("final",)]
    assert (ana.outcome, ana.flags) == ("truncated", (False, True))


async def test_end_on_the_last_allowed_tick_finishes_the_trial(stage):
    assert (await stage.play(ends_at_once, max_ticks=1)).result.outcome == "finished"


async def ends_with_flags(session):
    flags = {
        "cut": {"truncated": True},
        "both": {"truncated": True, "terminated": True},
        "ana cut": {"truncated": {"ana": True}},
    }
    session.start(everyone(0))
    async for _ in action_sets(session):
        session.end(everyone(1), **flags[session.config.case])


@pytest.mark.parametrize(
    ("case", "ana", "bo"),
    [
        ("cut", (False, True), (False, True)),
        ("both", (True, True), (True, True)),
        ("ana cut", (False, True), (True, False)),
    ],
)
async def test_terminated_and_truncated_are_per_actor(stage, link, case, ana, bo):
    play = await stage.play(ends_with_flags, case=case)
    assert play.result.outcome == "truncated"
    if link == "cogment":  # only the outcome travels
        ana = bo = (False, True)
    assert ((await play.seen_by("ana")).flags, (await play.seen_by("bo")).flags) == (ana, bo)


async def waits_at_tick_1(session):
    async for seen in turns(session):
        if seen.tick_id == 1:
            raise_flag(session, "waiting")
            await flag(session, "go on")
        session.do_action(Move())


async def test_a_soft_stop_makes_the_next_action_set_the_last(stage):
    play = await stage.start(bo=waits_at_tick_1)
    await play.flag("waiting")
    play.trial.stop()
    play.raise_flag("go on")
    result = await play.end()
    assert (result.outcome, result.ticks, result.error) == ("stopped", 2, None)
    assert (await play.seen_by("env")).types == ["ACTIVE", "ENDING", "FINAL"]
    ana = await play.seen_by("ana")
    assert (ana.types, ana.outcome) == (["ACTIVE", "ACTIVE", "ENDING", "FINAL"], "stopped")


async def test_a_hard_stop_brings_no_ending_events(stage):
    play = await stage.start(bo=mute)
    await play.flag("bo was asked")
    play.trial.stop(hard=True)
    result = await play.end()
    assert (result.outcome, result.ticks) == ("stopped", 0)
    for name, types in (("env", []), ("bo", ["ACTIVE"])):
        seen = await play.seen_by(name)
        assert (seen.types, seen.over, seen.outcome) == (types, True, "stopped")


async def returns_right_after_end(session):
    session.start(everyone(0))
    async for _ in action_sets(session):
        session.add_reward(1, 1, ["ana"])
        session.end(everyone(1))
        return


async def test_code_that_returns_right_after_end_loses_nothing(stage):
    play = await stage.play(returns_right_after_end)
    assert (play.result.outcome, play.warnings) == ("finished", [])
    expected = [("reward", 0, 1), ("observation", 1, 1), ("final",)]
    assert (await play.seen_by("ana")).events[1:] == expected


async def draws(session):
    note(session, (session.seed, session.rng.random()))
    await (counter if session.name == "env" else echo)(session)


async def test_one_seed_decides_every_participants_seed(stage, link):
    async def drawn(seed):
        play = await stage.play(draws, ana=draws, bo=draws, seed=seed, max_ticks=1)
        notes = [(await play.seen_by(name)).notes[0] for name in ("env", "ana", "bo")]
        assert all(draw == random.Random(own).random() for own, draw in notes)
        return play.result, [own for own, _ in notes]

    result, seeds = await drawn(0)
    assert result.seed == 0
    if link == "cogment":
        [warning] = result.warnings
        assert "seed" in warning
        return
    assert (seeds[0], len(set(seeds)), result.warnings) == (0, 3, [])
    assert (await drawn(0))[1] == seeds
    assert set((await drawn(2**63 - 1))[1]).isdisjoint(seeds)
    result, seeds = await drawn(None)
    assert result.seed == seeds[0]


BULK = bytes(range(256)) * 20_000


async def sends_bulk(session):
    session.start([("*", Sight(bulk=BULK))])
    async for event in events(session):
        if event.actions:
            note(session, [each.action.bulk == BULK[::-1] for each in event.actions])
            session.end(everyone(1))


async def reverses_bulk(session):
    async for seen in turns(session):
        session.do_action(Move(bulk=seen.observation.bulk[::-1]))


async def test_payloads_may_pass_grpcs_usual_4_mb(stage):
    play = await stage.play(sends_bulk, ana=reverses_bulk, bo=reverses_bulk)
    assert (await play.seen_by("env")).notes == [[True, True]]


def plain_value():
    return {"grid": numpy.eye(2, dtype="float32"), "rest": [None, True, 2, 0.5, "é", b"\0"]}


async def sends_values(session):
    session.start([("ana", plain_value()), ("bo", None)])
    async for _ in action_sets(session):
        session.end([("*", "over")])


async def returns_values(session):
    async for seen in turns(session):
        session.do_action(seen.observation)


async def test_value_spaces_carry_plain_and_numpy_values(stage):
    play = await stage.play(sends_values, "values", ana=returns_values, bo=returns_values)
    [(_, actions)] = (await play.seen_by("env")).only("actions")
    assert repr(actions) == repr([plain_value(), None])
