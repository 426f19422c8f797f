import asyncio
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import trialyard
from trialyard import records
from trialyard._core.outcomes import Outcome
from trialyard._core.ticks import (
    ACTIVE,
    DEFAULT,
    Dismissal,
    Extras,
    Message,
    ObservationSet,
    Reward,
    SentSignal,
    Tick,
)
from trialyard._store.ticks.chunks import encode_chunk, ticks_in

NAMES = ["ana", "bo", "cy"]
seats = st.integers(0, len(NAMES) - 1)
groups = st.lists(seats, unique=True).map(tuple)
payloads = st.binary(max_size=2)
optional = st.none() | payloads
numbers = st.floats(allow_nan=False)
words = st.text(max_size=2)
flags = st.booleans()
extras = st.builds(Extras, optional, optional, flags, flags, st.none() | st.sampled_from(Outcome))


def each_seat(items):
    return st.lists(items, min_size=len(NAMES), max_size=len(NAMES))


def few(kind, *fields):
    return st.lists(st.builds(kind, *fields), max_size=2)


def by_seat(items):
    return st.none() | st.dictionaries(seats, items, min_size=1)


@st.composite
def ticks(draw, number):
    tick, earlier = Tick(number, len(NAMES)), st.integers(0, number)
    tick.opened_at, tick.stepped = draw(st.floats(0, 1e9)), draw(flags)
    sets = st.builds(
        ObservationSet, each_seat(optional), st.none() | groups, by_seat(extras), flags
    )
    tick.observations = draw(st.none() | sets)
    tick.statuses = draw(each_seat(st.integers(0, 4)))
    tick.actions = [draw(payloads) if each in (ACTIVE, DEFAULT) else None for each in tick.statuses]
    tick.rewards = draw(few(Reward, words, earlier, numbers, numbers, optional, words, groups))
    tick.messages = draw(few(Message, words, st.just(number), payloads, words, groups, flags))
    tick.dismissals = tuple(draw(few(Dismissal, seats, payloads, extras, earlier)))
    tick.signals = tuple(draw(few(SentSignal, words, words, optional, groups)))
    tick.action_info, tick.state = draw(by_seat(payloads)), draw(optional)
    tick.unplayed_info = tuple(draw(st.lists(st.tuples(seats, payloads), max_size=2)))
    return tick


def contents(tick):
    return {name: getattr(tick, name) for name in Tick.__slots__} | {"signals": repr(tick.signals)}


@given(st.data(), st.integers(0, 2**40), st.integers(1, 3))
def test_ticks_come_back_from_a_chunk_as_they_went_in(data, first, count):
    written = [data.draw(ticks(number)) for number in range(first, first + count)]
    read = ticks_in(encode_chunk(written, 0), len(NAMES))
    assert list(map(contents, read)) == list(map(contents, written))


names = st.sampled_from(NAMES)
rewards = st.tuples(names, st.integers(-8, 8), st.sampled_from([1, 0.5]), st.integers(0, 3))
steps = st.fixed_dictionaries(
    {
        "acting": st.lists(names, min_size=1, unique=True),
        "views": flags,
        "rewards": st.lists(rewards, max_size=3),
        "dismissed": st.none() | st.sampled_from(NAMES[1:]),
    }
)


def scripted(script, fails, acted, earned):
    """An environment that keeps its own account of who acted and who earned what, and when."""

    async def environment(session):
        left = list(NAMES)

        def turn(tick):
            acting = [name for name in script[tick]["acting"] if name in left] or left[:1]
            for name in acting:
                acted[name].append(tick)
            seeing = left if script[tick]["views"] else acting
            return {"observations": [(name, tick) for name in seeing], "acting": acting}

        session.start(**turn(0))
        async for event in session.all_events():
            if not event.actions:
                continue
            tick = session.get_tick_id()
            for name, value, confidence, delay in script[tick]["rewards"]:
                session.add_reward(value, confidence, [name], tick_id=max(tick - delay, 0))
                earned[name].append((max(tick - delay, 0), value * confidence))
            if (name := script[tick]["dismissed"]) in left:
                left.remove(name)
                session.dismiss(name, tick + 1)
            if tick + 1 < len(script):
                session.produce_observations(**turn(tick + 1))
            elif fails:
                raise RuntimeError("As scripted.")
            else:
                session.end([(name, tick + 1) for name in left])

    return environment


@settings(max_examples=60)
@given(st.lists(steps, min_size=1, max_size=7), flags)
def test_each_reward_lands_on_one_row_so_that_rows_add_up_to_returns(script, fails):
    acted, earned = ({name: [] for name in NAMES} for _ in range(2))
    cast = {
        "environment": scripted(script, fails, acted, earned),
        "actors": dict.fromkeys(NAMES, trialyard.policy(lambda seen: seen)),
    }

    async def play(store):
        async with trialyard.Orchestrator(store=store) as yard:
            return [result async for result in yard.run(transitions=True, **cast)]

    with tempfile.TemporaryDirectory() as folder:
        (result,) = asyncio.run(play(Path(folder, "trials.db")))
        with records.open(Path(folder, "trials.db")) as opened:
            stored = opened.trial(result.id)
            assert list(stored.history()) == list(result.history())
            every = list(result.transitions())
            assert list(stored.transitions()) == every
            for name in NAMES:
                own = [row for row in every if row.actor == name]
                assert list(stored.transitions(name)) == list(result.transitions(name)) == own
    assert result.outcome == ("failed" if fails else "finished")
    for name in filter(acted.get, NAMES):
        rows, expected = list(result.transitions(name)), dict.fromkeys(acted[name], 0)
        for tick, total in earned[name]:
            expected[max((at for at in expected if at <= tick), default=acted[name][0])] += total
        assert {row.tick: row.reward for row in rows} == expected
        assert sum(row.reward for row in rows) == result.returns[name]
        assert [row.next_observation for row in rows[:-1]] == acted[name][1:]
        ends = [row.terminated or row.truncated for row in rows]
        assert ends == [False] * (len(rows) - 1) + [True]
