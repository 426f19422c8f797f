"""Two ways to guess. A policy turns an observation into an action."""

from guess_pb2 import Action, Observation

import trialyard


@trialyard.policy
def halver(observation: Observation) -> Action:
    return Action(guess=(observation.low + observation.high) // 2)


@trialyard.policy
def gambler(observation: Observation, session: trialyard.ActorSession) -> Action:
    return Action(guess=session.rng.randint(observation.low, observation.high))
