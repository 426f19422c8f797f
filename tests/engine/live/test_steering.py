"""The handle of a trial, in this process and at another orchestrator."""

import asyncio

import pytest

from trialyard import Signal, UsageError

OPEN = {"bo": "reader@cogment://client"}


async def test_a_reaction_has_the_signals_their_addressees_actions_and_the_rewards(yard):
    trial = await yard.start()
    reaction = await trial.signal(Signal("storm", "radio", {"level": 3}), to=["bo"])
    assert reaction == {
        "tick": 0,
        "signals": [{"text": "storm", "source": "radio", "data": {"level": 3}, "to": ["bo"]}],
        "actions": {"bo": ["storm"]},
        "rewards": {"bo": 1},
    }
    await trial.tick()
    assert await trial.reactions() == [reaction]
    assert await trial.state() == {"heard": ["storm"]}


async def test_callers_at_once_each_get_a_tick_of_their_own(yard):
    trial = await yard.start()
    items = await asyncio.gather(*(trial.tick(f"news {number}") for number in range(20)))
    assert sorted(item["tick"] for item in items) == list(range(20))
    assert [item["actions"]["ana"] for item in items] == [[f"news {n}"] for n in range(20)]


async def test_callers_past_the_end_are_told_so(yard):
    trial = await yard.start(max_ticks=2)
    answers = await asyncio.gather(*(trial.tick() for _ in range(6)), return_exceptions=True)
    assert sorted(
        each["tick"] for each in answers if isinstance(each, dict) and each["stepped"]
    ) == [0, 1]
    assert sum(isinstance(each, UsageError) for each in answers) >= 3
    await trial
    for call in (trial.tick(), trial.signal("late"), trial.set_pace(1)):
        with pytest.raises(UsageError, match=r"has ended\. The trial reached its limit"):
            await call


async def test_a_hard_stop_wakes_those_who_wait(yard):
    trial = await yard.start(actors=OPEN)
    waiting = asyncio.create_task(trial.tick())
    assert await trial.signal("anyone?") is None
    trial.stop(hard=True)
    with pytest.raises(UsageError, match="ended before tick 0 opened"):
        await waiting


async def test_a_tick_that_crashes_the_environment_is_still_reported(yard):
    trial = await yard.start()
    assert (await trial.signal("crash"))["actions"] == {"ana": ["crash"], "bo": ["crash"]}
    assert (await trial).outcome == "failed"
    assert "told to" in (await trial.diagnostics())["env"]["last_error"]
    assert await trial.state() == {"heard": ["crash"]}
    assert len(await trial.reactions()) == 1


async def test_the_pace_can_change_while_a_trial_runs(yard):
    trial = await yard.start(max_ticks=30, tick_interval=3600)
    await trial.tick()
    await trial.set_pace("manual")
    await trial.set_pace(None)
    assert (await trial).ticks == 30


@pytest.mark.parametrize(
    ("signals", "to", "complaint"),
    [
        ([], None, "no signal to send"),
        ("  ", None, "is empty"),
        (7, None, "is a list"),
        ([7], None, "A signal is a text"),
        ({"text": 7}, None, "must be text"),
        ({"txt": "a"}, None, 'Did you mean "text"'),
        ("\ud800", None, "valid Unicode"),
        pytest.param("é" * 40_000, None, "64 KiB", id="long"),
        (Signal("a", data=[0.5] * 10_000), None, "64 KiB"),
        (Signal("a", data={1, 2}), None, "cannot hold a set"),
        (["a"] * 1_001, None, "up to 1,000"),
        (["a", {"text": "b", "to": ["anna"]}], None, 'Did you mean "ana"'),
        ("a", ["env"], 'no actor "env"'),
        ("a", "ana", "is a list"),
        ("a", [], "is empty"),
    ],
)
async def test_a_bad_signal_is_refused_whole(yard, signals, to, complaint):
    trial = await yard.start()
    with pytest.raises(UsageError, match=complaint):
        await trial.signal(signals, to=to)
    item = await trial.tick()
    assert (item["tick"], item["signals"]) == (0, [])


@pytest.mark.parametrize("interval", [-1, "soon", float("nan"), True])
async def test_a_bad_interval_is_refused(yard, interval):
    trial = await yard.start()
    for call in (trial.set_pace(interval), yard.start(tick_interval=interval)):
        with pytest.raises(UsageError, match="number of seconds"):
            await call


async def test_only_so_many_signals_may_wait(yard):
    trial = await yard.start(actors=OPEN)
    await trial.signal(["a"] * 999, wait=False)
    with pytest.raises(UsageError, match="999 signals wait"):
        await trial.signal(["b", "c"])


async def test_no_signal_reaches_a_dismissed_actor(yard):
    trial = await yard.start()
    await trial.signal("dismiss")
    with pytest.raises(UsageError, match='"bo" has been dismissed'):
        await trial.signal("hello", to=["bo"])
    item = await trial.tick("hello")
    assert (item["signals"][0]["to"], item["observations"]["bo"]) == (["ana"], "goodbye")


async def test_diagnostics_add_up_what_a_model_reports(yard):
    trial = await yard.start(actors={"bo": "model"})
    tokens = {"prompt": 100, "completion": 7}
    for report in (
        {"model": "tiny", "retries": 2, "tokens": tokens, "fallback": True, "error": "no JSON"},
        {"model": "tiny", "retries": 1, "tokens": tokens, "fallback": False, "error": None},
        {"model": 3, "retries": "many", "tokens": [], "fallback": "yes"},
        "nonsense",
    ):
        await trial.tick(Signal("report", data=report))
    participants = await trial.diagnostics()
    assert list(participants) == ["ana", "bo", "env"]
    latency = participants["bo"].pop("latency")
    assert latency["samples"] == 4 and 0 < latency["p50"] <= latency["p99"] == latency["max"]
    assert participants["bo"] == {
        "role": "actor",
        "implementation": "model",
        "endpoint": None,
        "model": "tiny",
        "timeouts": 0,
        "defaults_used": 1,
        "refused_actions": 0,
        "retries": 3,
        "last_error": "no JSON",
        "tokens": {"prompt": 200, "completion": 14},
    }
