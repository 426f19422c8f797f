"""Four ways to play rock-paper-scissors: two coroutines, and two in the short form."""

from collections import Counter, defaultdict

from rps_pb2 import Action, Move, Observation

import trialyard
from environments.rps import COUNTER, MOVES


@trialyard.policy
def random_move(observation: Observation, session: trialyard.ActorSession) -> Action:
    return Action(move=session.rng.choice(MOVES))


@trialyard.policy
def mixed(observation: Observation, session: trialyard.ActorSession) -> Action:
    """Plays at random with the odds in its config, an `rps.Mix`."""
    odds = {Move.Value(field.name.upper()): share for field, share in session.config.ListFields()}
    remainder = max(1 - sum(odds.values()), 0)
    weights = [odds[move] if move in odds else remainder / (3 - len(odds)) for move in MOVES]
    return Action(move=session.rng.choices(MOVES, weights)[0])


async def copycat(session: trialyard.ActorSession) -> None:
    """Plays what its rival played last."""
    session.start()
    async for event in session.all_events():
        if event.observation and event.type is trialyard.EventType.ACTIVE:
            copied = event.observation.observation.rival_move
            session.do_action(Action(move=copied or session.rng.choice(MOVES)))


async def learner(session: trialyard.ActorSession) -> None:
    """Counts how the rival follows each of our moves, and counters the likeliest reply."""
    replies: defaultdict[Move, Counter[Move]] = defaultdict(Counter)
    previous = Observation()

    session.start()
    async for event in session.all_events():
        if event.observation and event.type is trialyard.EventType.ACTIVE:
            latest = event.observation.observation
            replies[previous.my_move][latest.rival_move] += 1
            previous = latest

            shuffled = session.rng.sample(MOVES, 3)  # so that chance breaks a tie
            expected = max(shuffled, key=lambda move: replies[latest.my_move][move])
            session.do_action(Action(move=COUNTER[expected]))
