"""Participants that show a checksum of what they were given, so that a replay notices a change."""

import json
import zlib

import gymnasium
from gymnasium.spaces import Discrete

import trialyard


def checksum(given):
    return zlib.crc32(json.dumps(given, sort_keys=True).encode())


class Gate(gymnasium.Env):
    observation_space = action_space = Discrete(1)

    def __init__(self, **args):
        if args.get("fail"):
            raise RuntimeError(f"Cannot build with {args}")
        self.args = args

    def reset(self, seed=None, options=None):
        self.given = [self.args, options or {}]
        assert "***" not in str(self.given)
        return 0, {}

    def step(self, action):
        if self.given[1].get("fail"):
            raise RuntimeError(f"Cannot step with {self.given}")
        return 0, checksum(self.given), True, False, {}


async def typed(session):
    session.start([("*", zlib.crc32(session.config.SerializeToString(deterministic=True)))])
    async for event in session.all_events():
        if event.actions:
            session.add_reward(event.actions[0].action, 1.0, ["*"])
            session.end([("*", 0)])


@trialyard.policy
def caller(observation, session):
    return observation + checksum(session.config)
