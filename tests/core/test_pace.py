"""Paced ticks open and close exactly when the rules say."""

import pytest

from core.test_timings import ANA, BO, effects_at, failure, running
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.effects import Announce, DeliverActions, Observe
from trialyard._core.ticks import ACTIVE, DEFAULT, IDLE, UNAVAILABLE, Dismissal, Extras


def play_tick(referee, thinking=0, stepping=0):
    """Both actors act, and the environment answers."""
    referee.wait(thinking)
    referee.act(ANA)
    referee.act(BO)
    referee.wait(stepping)
    return referee.observe()


def kinds(effects):
    return [type(effect) for effect in effects]


def test_ticks_open_an_interval_apart_however_long_each_takes():
    referee = running(tick_interval=8)
    for number, (thinking, stepping) in enumerate([(0, 0), (3, 4), (7, 0.5)], 1):
        play_tick(referee, thinking, stepping)
        [opened] = effects_at(referee, 8 * number)
        assert opened.tick == number


def test_a_late_alarm_causes_no_drift():
    referee = running(tick_interval=8)
    for _ in range(50):
        play_tick(referee)
        referee.now, referee.alarm = referee.alarm + 1, referee.alarm + 1
        referee.wait(0)
    assert referee.openings[-1] == 50 * 8 + 1


def test_a_tick_that_opens_late_leaves_half_an_interval_and_keeps_the_schedule():
    referee = running(tick_interval=8)
    play_tick(referee, stepping=15)
    for when in (19, 24, 32):
        play_tick(referee)
        assert kinds(effects_at(referee, when)) == [Observe]


def test_ticks_lost_to_a_long_stall_are_not_made_up():
    referee = running(tick_interval=8)
    play_tick(referee, stepping=35)
    play_tick(referee)
    assert kinds(effects_at(referee, 43)) == [Observe]


def test_a_late_actor_gets_its_default_or_nothing_and_stays():
    referee = running(
        tick_interval=8, ana={"response_timeout": 1}, bo={"default_action": b"default"}
    )
    [step] = effects_at(referee, 8)
    assert (step.tick.statuses, step.tick.actions) == ([UNAVAILABLE, DEFAULT], [None, b"default"])
    referee.observe()
    assert referee.act(ANA, 0) == []
    play_tick(referee)
    assert referee.steps[1].tick.statuses == [ACTIVE, ACTIVE]
    assert referee.warnings == []
    assert [(each.timeouts, each.defaults) for each in referee.trial.meters[:2]] == [(1, 0), (1, 1)]


def test_only_three_missed_ticks_in_a_row_draw_a_warning():
    referee = running(tick_interval=8)
    for on_time in (False, False, True, False, False, False):
        assert referee.warnings == []
        referee.act(ANA)
        if on_time:
            referee.act(BO)
        referee.wait(8)
        referee.observe()
    [warning] = referee.warnings
    assert 'By tick 5, "bo" had missed three ticks in a row' in warning


@pytest.mark.parametrize("pace", [100, "manual"])
def test_time_held_by_the_pace_counts_against_nobody(pace):
    hurried = {"response_timeout": 2}
    referee = running(tick_interval=pace, max_inactivity=3, ana=hurried, environment=hurried)
    if pace == "manual":
        referee.ask_for_tick()
    play_tick(referee)
    assert referee.wait(99) == []
    referee.ask_for_tick()
    play_tick(referee, 1, 1)
    assert len(referee.steps) == 2 and not referee.trial.failure


def test_an_actor_that_leaves_a_long_tick_is_no_inactivity():
    referee = running(tick_interval=100, max_inactivity=3, bo={"optional": True})
    referee.act(ANA)
    referee.wait(50)
    referee.left(BO)
    referee.wait(2)
    assert not referee.ended


def test_a_manual_trial_opens_one_tick_for_each_request():
    referee = running(tick_interval="manual")
    assert referee.wait(1e6) == [] and referee.openings == []
    assert kinds(referee.ask_for_tick()) == [Observe]
    assert referee.ask_for_tick(BO) == referee.ask_for_tick(ANA) == []
    for _ in range(3):
        play_tick(referee)
    assert referee.wait(1e6) == []
    assert [[each.receivers for each in tick.signals] for tick in referee.ticks] == [
        [],
        [(BO,)],
        [(ANA,)],
    ]


def test_actors_of_a_manual_trial_keep_their_response_timeout():
    referee = running(tick_interval="manual", bo={"response_timeout": 5})
    referee.wait(100)
    referee.ask_for_tick()
    referee.act(ANA)
    effects_at(referee, 105)
    assert failure(referee) == ("bo", 0, "timeout")


def test_a_dismissal_is_not_held_and_opens_no_tick():
    referee = running(tick_interval="manual")
    [farewell] = referee.dismiss(ENVIRONMENT, Dismissal(BO, b"last", Extras()))
    assert [who for who, *_ in farewell.deliveries] == [BO] and referee.openings == []
    referee.ask_for_tick()
    [step] = referee.act(ANA)
    assert step.tick.statuses == [ACTIVE, IDLE]


def test_a_reward_sent_while_the_first_tick_is_held_waits_for_the_next_observation():
    referee = running(tick_interval="manual")
    referee.reward(ENVIRONMENT, "ana")
    referee.ask_for_tick()
    assert not referee.seats[ANA].received


def test_a_signal_never_cuts_a_tick_short_and_restarts_the_pace():
    referee = running(tick_interval=8)
    referee.wait(1)
    assert referee.signal(BO) == []
    *_, announced, opened = play_tick(referee, thinking=2)
    assert (announced.receivers, opened.tick, referee.now) == ([BO, ENVIRONMENT], 1, 3)
    play_tick(referee)
    assert kinds(effects_at(referee, 11)) == [Observe]


@pytest.mark.parametrize("pace", [8, "manual"])
def test_a_signal_opens_a_held_tick_unless_the_store_is_behind(pace):
    referee = running(tick_interval=pace)
    if pace == "manual":
        referee.ask_for_tick()
    play_tick(referee)
    referee.hold("store", True)
    assert referee.signal(ANA) == referee.signal(BO) == []
    assert kinds(referee.hold("store", False)) == [Announce, Announce, Observe]
    play_tick(referee)
    assert kinds(referee.signal(ANA)) == [Announce, Observe]


@pytest.mark.parametrize("pace", [8, "manual"])
def test_stops_and_final_observations_are_never_held(pace):
    referee = running(tick_interval=pace)
    if pace == "manual":
        referee.ask_for_tick()
    play_tick(referee)
    assert kinds(referee.stop()) == [Observe]
    while referee.cooperate():
        pass
    assert (referee.ending.outcome, len(referee.steps), referee.now) == ("stopped", 2, 0)


@pytest.mark.parametrize(("before", "after"), [(100, 4), (4, 100), (None, 8)])
def test_a_new_interval_counts_from_the_latest_opening(before, after):
    referee = running(tick_interval=before)
    referee.wait(2)
    referee.signal(ANA)
    play_tick(referee)
    referee.wait(1)
    referee.set_pace(after)
    assert kinds(effects_at(referee, 2 + after)) == [DeliverActions]


def test_taking_the_pace_away_opens_a_held_tick():
    referee = running(tick_interval="manual")
    assert kinds(referee.set_pace(None)) == [Observe]
    assert Observe in kinds(play_tick(referee))


def test_a_response_timeout_starts_when_the_clock_is_taken_away():
    referee = running(tick_interval=100, bo={"response_timeout": 5})
    referee.act(ANA)
    referee.wait(50)
    referee.set_pace("manual")
    effects_at(referee, 55)
    assert failure(referee) == ("bo", 0, "timeout")
