"""The rules hold whatever the order of events. The checks themselves are the referee's.

Hypothesis shrinks what it finds. Seeded walks over the same events cover far more ground a second.
"""

import random
from collections import Counter
from copy import deepcopy
from itertools import product
from math import inf, nan

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from core.referee import Referee
from trialyard._base.faults import Fault
from trialyard._core.spec import ActorSpec, ParticipantSpec, TrialSpec
from trialyard._core.ticks import NOW, Dismissal, Extras, ObservationSet

NAMES = ["ana", "bo", "cy"]
SECONDS = [0, 3, 10, 100]
PACES = [None, "manual", 2, 8, 50]
ANYONE = range(4)
TARGETS = ["*", *NAMES, "player.*", "judge.*", "player.bo", "env", "nobody"]
TICK_OFFSETS = [None, None, 0, -1, -2, 1, 2]
EITHER = [False, True]
RARELY = [False, False, False, True]
ANY_OBSERVATIONS = [
    ObservationSet(*fields)
    for fields in product(
        [list(each) for size in range(4) for each in product([b"", None], repeat=size)],
        [None, (), (0,), (1, 1), (-1,), (3,)],
        [None, {0: Extras(truncated=True)}, {7: Extras()}],
        EITHER,
    )
]
DEPTHS = {"finished", "truncated", "stopped", "failed", "four ticks", "a dismissal"}
DEPTHS |= {"rewards to the end", "a warning", "an end by time alone", "a signal", "a missed tick"}

EVENTS = {}


def event(**options):
    """A rule of the machine, and a step of the walks, with the values of each argument."""

    def register(method):
        EVENTS[method.__name__] = options
        return rule(**{name: st.sampled_from(values) for name, values in options.items()})(method)

    return register


def any_spec(pick):
    def timeouts():
        return {
            "connection_timeout": pick(SECONDS),
            "response_timeout": pick(SECONDS),
            "start_timeout": pick([None, *SECONDS]),
        }

    actors = tuple(
        ActorSpec(
            name=name,
            actor_class=pick(["player", "judge"]),
            optional=pick(EITHER),
            default_action=pick([None, b"default"]),
            **timeouts(),
        )
        for name in NAMES[: pick([1, 2, 3])]
    )
    return TrialSpec(
        environment=ParticipantSpec(name="env", **timeouts()),
        actors=actors,
        max_ticks=pick([0, 0, 2, 6]),
        max_inactivity=pick([0, 0, 20]),
        tick_interval=pick([None, None, *PACES]),
    )


class AnyOrder(RuleBasedStateMachine):
    def __init__(self, reached):
        super().__init__()
        self.reached = reached
        self.referee = None

    @initialize(data=st.data())
    def begin_drawn(self, data):
        self.begin(lambda values: data.draw(st.sampled_from(values)))

    def begin(self, pick):
        self.referee = Referee(any_spec(pick))
        self.ends_in_silence = pick(EITHER)
        self.cooperate(moves=pick([0, 2, 5, 8, 12, 20]), first=0, final=False)

    def seat(self, number):
        return number % len(self.referee.seats) - 1

    def tick(self, offset):
        return NOW if offset is None else self.referee.trial.tick.number + offset

    @event(moves=[1, 1, 2, 4, 8], first=ANYONE, final=RARELY)
    def cooperate(self, moves, first, final):
        for move in range(moves):
            self.referee.reward(self.seat(move), "*")
            assert self.referee.cooperate(first, final) or self.referee.ended

    @event(who=ANYONE, news=["reached", "ready", "done", "set_state"])
    def announce(self, who, news):
        if news == "reached":
            self.referee.send(news, self.seat(who))
        else:
            getattr(self.referee, news)(self.seat(who))

    @event(roles=list(product(["act", "view", "out"], repeat=3)), final=RARELY)
    def take_turns(self, roles, final):
        roles = roles[: len(self.referee.spec.actors)]
        payloads = [None if role == "out" else b"seen" for role in roles]
        acting = tuple(who for who, role in enumerate(roles) if role == "act")
        self.referee.observe(ObservationSet(payloads, acting, final=final))

    @event(who=ANYONE, observations=ANY_OBSERVATIONS)
    def observe_anything(self, who, observations):
        self.referee.observe(deepcopy(observations), self.seat(who))

    @event(who=ANYONE, offset=TICK_OFFSETS)
    def act(self, who, offset):
        self.referee.act(self.seat(who), self.tick(offset))

    @event(who=[0, 0, 0, 1], actor=[0, 0, 1, 1, 2, -1, 3], truncated=EITHER)
    def dismiss(self, who, actor, truncated):
        self.referee.dismiss(self.seat(who), Dismissal(actor, b"last", Extras(truncated=truncated)))

    @event(
        who=ANYONE,
        to=TARGETS,
        offset=TICK_OFFSETS,
        value=[1.0, -2.0, 0.25, nan, inf],
        confidence=[1.0, 0.5, 0.0],
    )
    def reward(self, who, to, offset, value, confidence):
        self.referee.reward(self.seat(who), to, self.tick(offset), value, confidence)

    @event(who=ANYONE, to=TARGETS, offset=TICK_OFFSETS)
    def message(self, who, to, offset):
        self.referee.message(self.seat(who), to, self.tick(offset))

    @event(who=[None, *ANYONE], held=[True, True, False])
    def hold(self, who, held):
        self.referee.hold("store" if who is None else self.seat(who), held)

    @event(interval=PACES)
    def set_pace(self, interval):
        self.referee.set_pace(interval)

    @event(to=[(), (0,), (0, 1), (1, 2)], with_a_tick=EITHER)
    def signal(self, to, with_a_tick):
        receivers = [who for who in to if who in self.referee.seats]
        (self.referee.ask_for_tick if with_a_tick else self.referee.signal)(*receivers)

    @event(hard=RARELY)
    def stop(self, hard):
        self.referee.stop(hard)

    @event(who=ANYONE, fault=[None, Fault("code", "raised."), Fault("connection", "lost.", tick=1)])
    def leave(self, who, fault):
        self.referee.left(self.seat(who), fault)

    @event(seconds=[1, 2, 3, 7, 30, 61])
    def wait(self, seconds):
        self.referee.wait(seconds)

    def teardown(self):
        if not (referee := self.referee):
            return
        reached = self.reached
        if self.ends_in_silence and self.every_wait_is_bounded():
            referee.hold("store", False)
            if referee.pace == "manual":
                referee.set_pace(None)
            reached["an end by time alone"] += not referee.ended
            referee.wait(10_000)
        else:
            while not referee.ended:
                assert referee.cooperate(final=True), "the trial waits, and no move is due"
        assert referee.ended
        reached[referee.ending.outcome] += 1
        reached["four ticks"] += len(referee.steps) >= 4
        reached["a dismissal"] += any(tick.dismissals for tick in referee.ticks)
        reached["rewards to the end"] += any(
            seat.done and seat.received for seat in referee.seats.values()
        )
        reached["a signal"] += any(tick.signals and tick.stepped for tick in referee.ticks)
        reached["a missed tick"] += any(meter.missed_in_a_row for meter in referee.trial.meters)
        reached["a warning"] += bool(referee.warnings)

    def every_wait_is_bounded(self):
        spec = self.referee.spec
        if spec.max_inactivity:  # time held for a reader is bounded by that reader's timeout alone
            readers = self.referee.holds - {"store"}
            return all(spec.participants[who].response_timeout for who in readers)
        return all(
            each.connection_timeout and each.response_timeout and each.start_timeout != 0
            for each in spec.participants
        )


def test_orders_drawn_by_hypothesis_keep_the_rules():
    reached = Counter()
    run_state_machine_as_test(lambda: AnyOrder(reached), settings=settings(stateful_step_count=25))
    assert set(+reached) >= {"finished", "failed", "four ticks", "rewards to the end"}


class Walk(AnyOrder):
    def __init__(self, reached):
        self.reached = reached  # the rest of a machine works only under Hypothesis


def test_seeded_walks_keep_the_rules():
    reached = Counter()
    for seed in range(2_500):
        rng, walk = random.Random(seed), Walk(reached)
        # Each walk favours a few events, so that rare combinations come up.
        weights = [rng.random() ** 3 + 0.3 * (name == "cooperate") for name in EVENTS]
        walk.begin(rng.choice)
        for name in rng.choices(list(EVENTS), weights, k=20):
            getattr(walk, name)(**{key: rng.choice(each) for key, each in EVENTS[name].items()})
        walk.teardown()
    assert min(reached[depth] for depth in DEPTHS) >= 20
