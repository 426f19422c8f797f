"""Players race to guess a secret number. Each learns only from its own guesses."""

from guess_pb2 import Observation

import trialyard


async def guessing_game(session: trialyard.EnvironmentSession) -> None:
    highest = session.config.highest
    secret = session.rng.randint(1, highest)
    names = [actor.actor_name for actor in session.get_active_actors()]
    hints = {name: Observation(low=1, high=highest) for name in names}

    session.start(hints.items())
    async for event in session.all_events():
        if not event.actions:
            continue
        winners = []
        for name, played in zip(names, event.actions, strict=True):
            if played.action is None:  # an optional actor may be unavailable
                continue
            guess, hint = played.action.guess, hints[name]
            if guess < secret:
                hint.low = max(hint.low, guess + 1)
            elif guess > secret:
                hint.high = min(hint.high, guess - 1)
            else:
                winners.append(name)
        if winners:
            session.add_reward(1.0, 1.0, winners)
            session.end(hints.items())
        else:
            session.produce_observations(hints.items())
