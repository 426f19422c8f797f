"""A record plays the actors' part, and the environment is compared with it."""

from copy import deepcopy

from core.test_timings import ANA, BO, running
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.effects import DeliverActions, Observe
from trialyard._core.outcomes import Outcome
from trialyard._core.replay import Divergence, Replay, Script
from trialyard._core.rules import Rules
from trialyard._core.ticks import ACT, NOW, VIEW, Dismissal, Extras, ObservationSet, SentSignal
from trialyard._core.warnings import WarningCode


def compare(recorded, present, extent):
    if present.observations in (None, recorded.observations):
        return None
    return Divergence(recorded.number, "observations", "", "")


def replaying(parent, **script):
    """Rules that replay the parent's ticks, with everyone started and tick 0 open."""

    def ticks():
        yield from deepcopy(parent.ticks)

    replay = Replay(parent.spec, Script(ticks=ticks, compare=compare, **script))
    rules = Rules(parent.spec, replay=replay)
    rules.begin(0)
    for who in (ANA, BO, ENVIRONMENT):
        rules.ready(who, 0)
    return rules, replay


def observe(rules, payload=b"seen"):
    rules.effects.clear()
    rules.observe(ENVIRONMENT, ObservationSet([payload] * 2), 0)


def taken(rules, kind):
    found = [effect for effect in rules.effects if isinstance(effect, kind)]
    rules.effects.clear()
    return found


def two_ticks():
    parent = running()
    for _ in range(2):
        parent.reward(ANA, "bo", value=3)
        parent.act(ANA)
        parent.act(BO)
        parent.observe()
    parent.stop(hard=True)
    return parent


def test_a_fork_asks_its_actors_but_plays_the_record_until_its_first_live_tick():
    rules, _ = replaying(two_ticks(), until=1, unasked=frozenset([BO]))
    observe(rules)
    [opened] = taken(rules, Observe)
    assert [role for _, _, role, *_ in opened.deliveries] == [ACT, VIEW]
    rules.reward(ANA, "bo", NOW, 100, 1, None)
    rules.act(ANA, NOW, b"other", None, 0)
    assert rules.awaited == {ENVIRONMENT}  # its code gets a turn of the loop
    rules.expire(0)
    [step] = taken(rules, DeliverActions)
    assert (step.tick.actions, rules.ledger.returns) == ([b"move", b"move"], [0, 3])

    observe(rules)
    for who in (ANA, BO):
        rules.act(who, NOW, b"other", None, 0)
    [step] = taken(rules, DeliverActions)
    assert (step.tick.actions, list(rules.warnings)) == ([b"other", b"other"], [])


def test_a_signal_sent_while_a_fork_replays_comes_after_its_parents():
    parent = two_ticks()
    parent.ticks[1].signals = (SentSignal("old", "", None),)
    rules, _ = replaying(parent, until=1, unasked=frozenset([ANA, BO]))
    observe(rules)
    rules.signal([SentSignal("new", "", None)], 0)
    rules.expire(0)
    observe(rules)
    assert [each.text for each in rules.tick.signals] == ["old", "new"]


def test_a_fork_that_diverges_draws_a_warning_and_plays_on():
    rules, _ = replaying(two_ticks(), until=2, unasked=frozenset([ANA, BO]))
    for _ in range(3):
        observe(rules, b"changed")
        rules.expire(0)
    [warning] = rules.warnings
    assert (warning.code, warning.tick) == (WarningCode.FORK_DIVERGED, 0)
    assert rules.awaited == {ANA, BO}


def test_a_verification_ends_at_the_first_divergence():
    rules, replay = replaying(two_ticks(), until=None)
    for payload in (b"seen", b"changed", b"seen"):
        assert rules.ending is None
        observe(rules, payload)
        rules.expire(0)
    assert (replay.divergence.tick, rules.ending.outcome) == (1, Outcome.STOPPED)


def test_a_record_that_is_cut_off_with_every_actor_dismissed_verifies():
    parent = running()
    for who in (ANA, BO):
        parent.dismiss(ENVIRONMENT, Dismissal(who, b"last", Extras()))
    parent.observe()
    parent.stop(hard=True)

    rules, replay = replaying(parent, until=None)
    observe(rules)
    for who in (ANA, BO):
        rules.dismiss(ENVIRONMENT, Dismissal(who, b"last", Extras()), 0)
    rules.expire(0)
    observe(rules)
    assert (replay.divergence, rules.ending.outcome) == (None, Outcome.STOPPED)
