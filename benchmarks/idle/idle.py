"""Two seats that compute nothing, with and without the data that a learner needs."""

import numpy as np

import trialyard

TICKS, SEATS = 300, ("ana", "bo")
_ARRAYS = np.random.default_rng(0).standard_normal((TICKS + 1, 2, 16), np.float32)


def _game(observations):
    pairs = [[*zip(SEATS, each, strict=True)] for each in observations]

    async def game(session):
        session.start(pairs[0])
        async for event in session.all_events():
            if event.actions:
                for seat, entry in zip(SEATS, event.actions, strict=True):
                    session.add_reward(entry.action, 1.0, [seat])
                tick = event.actions[0].tick_id + 1
                (session.produce_observations if tick < TICKS else session.end)(pairs[tick])

    return game


arrays = _game(_ARRAYS)
numbers = _game([(tick % 50, tick % 49) for tick in range(TICKS + 1)])


@trialyard.policy
def with_info(observation):
    return 1, {"logp": -0.7, "value": 0.2}


@trialyard.policy
def without_info(observation):
    return 1
