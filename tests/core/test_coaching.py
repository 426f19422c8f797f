"""What coaches change in the rules, and what they leave alone."""

from dataclasses import replace
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trialyard._base.faults import Fault
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.coaching import rules_for
from trialyard._core.effects import Alarm, Announce, DeliverActions, Forward, Observe, Release
from trialyard._core.outcomes import TrialState
from trialyard._core.spec import ActorSpec, CoachSpec, ParticipantSpec, TrialSpec
from trialyard._core.ticks import (
    ACT,
    ACTIVE,
    DEFAULT,
    LAST,
    NOW,
    Dismissal,
    Extras,
    ObservationSet,
    SentSignal,
    Tick,
)

ANA, BO, COACH = 0, 1, 2
SILENT = object()


class Table:
    """Ana, Bo and perhaps Ana's coach, all started. `coach` answers at once, unless SILENT."""

    def __init__(self, coach=None, *, pace=None, patience=0, **ana):
        actors = (
            ActorSpec(name="ana", actor_class="player", default_action=b"default", **ana),
            ActorSpec(name="bo", actor_class="player"),
        )
        spec = TrialSpec(environment=ParticipantSpec(name="env"), actors=actors, tick_interval=pace)
        if coach:
            watcher = CoachSpec(
                name="ana.coach", seat="ana", actor_class="player", response_timeout=patience
            )
            spec = replace(spec, coaches=(watcher,))
        self.rules, self.coach = rules_for(spec), coach
        self.now, self.alarm = 0.0, inf
        self.got = {who: [] for who in (ENVIRONMENT, ANA, BO, COACH)}
        self.ticks, self.asks, self.answers = [], [], {}
        self.send("begin")
        for who in (*range(len(spec.players)), ENVIRONMENT):
            self.send("ready", who)

    def send(self, event, *arguments):
        timed = () if event in ("reward", "message") else (self.now,)
        getattr(self.rules, event)(*arguments, *timed)
        while self.rules.effects:
            self._take(self.rules.effects.popleft())

    def _take(self, effect):
        if isinstance(effect, Observe):
            for who, payload, role, rewards, extras in effect.deliveries:
                self.got[who] += [("reward", each.value) for each in rewards]
                info = extras and extras.info
                self.got[who].append(("seen", effect.tick, payload, info, role == LAST))
                if (who, role) == (COACH, ACT):
                    self._ask_coach(effect.tick, extras.proposal)
        elif isinstance(effect, DeliverActions):
            self.got[ENVIRONMENT].append(("step", *effect.tick.actions, *effect.tick.statuses))
        elif isinstance(effect, Forward | Announce):
            for who in effect.receivers:
                self.got[who].append((type(effect).__name__,))
        elif isinstance(effect, Release):
            self.got[effect.who].append(("end", effect.ending))
        elif isinstance(effect, Alarm):
            self.alarm = effect.when
        elif isinstance(effect, Tick):
            self.ticks.append(effect)

    def _ask_coach(self, tick, proposal):
        self.asks.append((self.now, proposal))
        if (answer := self.coach(tick)) is not SILENT:
            self.answers[tick] = answer
            if answer is None:
                self.rules.accept(COACH, tick, None, self.now)
            else:
                self.rules.act(COACH, tick, answer, None, self.now)

    def observe(self, acting=None, final=False):
        if "pace" in self.rules.awaited and ANA in self.rules._lost:
            return  # the tick would open and close in one event, before any coach could answer
        extras = {ANA: Extras(b"ana's info"), BO: Extras(b"bo's info")}
        self.send(
            "observe", ENVIRONMENT, ObservationSet([b"ana's", b"bo's"], acting, extras, final)
        )

    def act(self, who, action=b"move"):
        self.send("act", who, NOW, action, None)

    def wait(self, seconds):
        until = self.now + seconds
        while self.alarm <= until:
            self.now, self.alarm = max(self.now, self.alarm), inf
            self.send("expire")
            assert self.alarm > self.now, "the alarm would ring for ever"
        self.now = until

    def play(self, moves):
        for method, *arguments in moves:
            if self.rules.state is TrialState.ENDED:
                break
            if method == "dismiss":
                self.send(method, ENVIRONMENT, Dismissal(*arguments, b"last", Extras()))
            elif method in ("observe", "act", "wait"):
                getattr(self, method)(*arguments)
            else:
                self.send(method, *arguments)
        return self


USUAL = [("observe",), ("act", ANA), ("act", ANA, b""), ("act", BO)]
OTHER = [
    ("observe", (BO,)),
    ("observe", (ANA,)),
    ("observe", None, True),
    ("wait", 3),
    ("wait", 7),
    ("dismiss", ANA),
    ("dismiss", BO),
    ("reward", ENVIRONMENT, "ana", NOW, 1.0, 1.0, None),
    ("reward", ENVIRONMENT, "bo", NOW, 2.0, 1.0, None),
    ("reward", BO, "*", NOW, 4.0, 1.0, None),
    ("message", BO, "ana", NOW, b""),
    ("message", ANA, "bo", NOW, b""),
    ("message", BO, "ana.coach", NOW, b""),
    ("signal", [SentSignal("news", "", None, (ANA,))]),
    ("signal", [SentSignal("news", "", None, (BO,))]),
    ("set_pace", 10),
    ("set_pace", None),
]
LOSSES = [("left", ANA, Fault("code", "raised.")), ("left", BO, None)]
MISHAPS = [("left", COACH, None), ("left", COACH, Fault("code", "raised.")), ("act", COACH)]
SETUPS = st.fixed_dictionaries(
    {
        "pace": st.sampled_from([None, 10]),
        "optional": st.booleans(),
        "response_timeout": st.sampled_from([0, 5]),
    }
)


def moves(*more):
    return st.lists(st.sampled_from([*USUAL * 6, *OTHER, *more]), min_size=15, max_size=40)


def facts(tick):
    return tick.actions, tick.statuses, tick.rewards, tick.messages, tick.corrections, tick.stepped


@settings(max_examples=200)
@given(SETUPS, moves(*LOSSES))
def test_a_coach_that_always_accepts_changes_nothing(setup, moves):
    plain, coached = Table(**setup).play(moves), Table(lambda _: None, **setup).play(moves)
    for table in (plain, coached):
        table.wait(1_000)
    assert plain.got | {COACH: []} == coached.got | {COACH: []}
    assert list(map(facts, plain.ticks)) == list(map(facts, coached.ticks))
    assert plain.rules.ledger.returns == coached.rules.ledger.returns
    assert plain.rules.failure == coached.rules.failure
    others = [each for each in coached.rules.warnings if each.participant != "ana.coach"]
    assert list(plain.rules.warnings) == others


@settings(max_examples=200)
@given(st.sampled_from([None, 10]), moves(), st.sampled_from([None, b"better", SILENT]))
def test_a_coach_gets_what_its_seat_gets_and_nothing_else(pace, moves, answer):
    table = Table(lambda _: answer, pace=pace).play([*moves, ("observe",), ("observe", None, True)])
    assert sorted(table.got[COACH], key=repr) == sorted(table.got[ANA], key=repr)


@settings(max_examples=200)
@given(SETUPS, moves(*LOSSES), st.lists(st.sampled_from([None, b"", b"move", SILENT]), min_size=1))
def test_what_is_played_is_the_action_of_the_coach_or_else_that_of_the_actor(setup, moves, script):
    table = Table(lambda tick: script[tick % len(script)], **setup).play(moves)
    for tick in table.ticks:
        answer = table.answers.get(tick.number)
        if answer is None:
            assert not tick.corrections
            assert tick.actions[ANA] in (None, b"", b"move", b"default")
        elif not tick.dismissals:
            assert (tick.actions[ANA], tick.statuses[ANA]) == (answer, ACTIVE)
            assert list(tick.corrections) == [ANA] and tick.corrections[ANA] != b"default"


@settings(max_examples=200)
@given(SETUPS, moves(*LOSSES, *MISHAPS), st.sampled_from([0, 4]))
def test_a_trial_always_waits_for_someone_and_has_its_alarm_set(setup, moves, patience):
    table = Table(lambda _: SILENT, patience=patience, **setup)
    for move in moves:
        rules = table.play([move]).rules
        assert bool(rules.awaited) != (rules.state is TrialState.ENDED)
        assert all(table.alarm <= when for when, _, _ in rules._deadlines())


def test_on_a_paced_tick_silence_accepts_at_its_close():
    table = Table(lambda _: SILENT, pace=10, patience=1)
    for _ in range(5):
        table.play([("observe",), ("act", ANA), ("act", BO), ("wait", 9)])
        assert table.rules.awaited == {COACH}
        table.wait(1)
        assert table.got[ENVIRONMENT].pop() == ("step", b"move", b"move", ACTIVE, ACTIVE)
    assert not list(table.rules.warnings) and table.rules.meters[COACH].timeouts == 5


@pytest.mark.parametrize(
    ("answer", "acts", "played", "status", "corrections"),
    [
        (None, False, b"default", DEFAULT, None),
        (None, True, b"move", ACTIVE, None),
        (b"better", False, b"better", ACTIVE, {ANA: None}),
        (b"better", True, b"better", ACTIVE, {ANA: b"move"}),
    ],
)
def test_a_slow_actor_leaves_its_coach_half_a_paced_tick(answer, acts, played, status, corrections):
    table = Table(lambda _: answer, pace=10).play([("observe",), ("act", BO), ("wait", 7)])
    table.play([*[("act", ANA)] * acts, ("wait", 3)])
    tick = table.rules.tick
    assert table.asks == [(5, None)]
    assert (tick.actions[ANA], tick.statuses[ANA], tick.corrections) == (
        played,
        status,
        corrections,
    )
    assert table.rules.meters[ANA].defaults == (status == DEFAULT)


def test_each_has_its_own_time_to_answer():
    table = Table(lambda _: SILENT, response_timeout=5, patience=8)
    table.play([("observe",), ("act", BO), ("wait", 4), ("act", ANA), ("wait", 7.9)])
    assert table.rules.failure is None
    table.wait(0.2)
    assert (table.rules.failure.participant, table.rules.failure.kind) == ("ana.coach", "timeout")


def test_a_coach_may_act_for_an_optional_actor_that_is_gone():
    table = Table(lambda _: b"better", optional=True)
    table.play([LOSSES[0], ("observe",), ("act", BO)])
    assert table.got[ENVIRONMENT] == [("step", b"better", b"move", ACTIVE, ACTIVE)]


@pytest.mark.parametrize(("answer", "status"), [(None, DEFAULT), (b"better", ACTIVE)])
@pytest.mark.parametrize("early", [False, True])
def test_a_fallback_is_a_default_only_if_it_is_accepted(answer, status, early):
    table = Table(lambda _: answer, pace=10).play([("observe",), ("act", BO), ("wait", 6 * early)])
    table.rules.act(ANA, NOW, b"fallback", None, table.now)
    table.rules.mark_default(ANA, "")
    table.send("expire")
    assert (table.rules.tick.stepped, table.rules.tick.statuses[ANA]) == (True, status)


def test_a_peer_cannot_pass_for_a_coach_nor_a_coach_for_an_actor():
    table = Table(lambda _: SILENT).play([("observe",)])
    table.send("reward", BO, "ana", NOW, 1.0, 1.0, None, "coach")
    table.send("reward", COACH, "bo", NOW, 2.0, 1.0, None)
    table.send("reward", COACH, "ana", NOW, 4.0, 1.0, None, "style")
    table.send("message", COACH, "ana", NOW, b"")
    table.send("accept", BO, NOW, None)
    rules = table.rules
    assert [(each.value, each.part) for each in rules.tick.rewards] == [(1, ""), (4, "coach")]
    assert (rules.ledger.returns, rules.ledger.parts, rules.tick.messages) == ([1, 0], {}, [])
    assert (len(list(rules.warnings)), rules.awaited) == (4, {ANA, BO})
