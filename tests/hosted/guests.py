"""Environments as other people write them."""

from __future__ import annotations

import os
import random
import sqlite3
import threading
from typing import TYPE_CHECKING

import guest_models
import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

if TYPE_CHECKING:
    from guest_models import Move

CALLS = []
STUCK, GO_ON = threading.Event(), threading.Event()


class Walk(gymnasium.Env):
    """Walks to the end of a corridor."""

    observation_space = gymnasium.spaces.Discrete(100)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length=3):
        self.length, self.calls = length, CALLS
        self.note("build")

    def note(self, call):
        self.calls.append((call, self, threading.current_thread()))

    def reset(self, *, seed=None, options=None):
        self.note("reset")
        self.place, self.options = 0, options or {}
        return 0, {"seed": seed, "options": options, "pid": os.getpid(), "luck": random.random()}

    def step(self, action):
        self.note("step")
        if self.options.get("hang"):
            STUCK.set()
            GO_ON.wait()
            return 99, 99.0, False, False, {}
        if self.options.get("crash"):
            raise RuntimeError("the floor gave way")
        if self.options.get("exit"):
            os._exit(7)
        self.place += 1
        info = {"deep": {"array": np.arange(2, dtype=np.int8), "none": None, "raw": b"\xff"}}
        return self.place, 1.0, self.place == self.length, False, info

    def close(self):
        self.note("close")


class MoodyWalk(Walk):
    """Action 1 waits for the test, or for another instance if there is a `meeting`."""

    meeting = None

    def step(self, action):
        if action:
            (self.meeting or GO_ON).wait()
        return super().step(action)


class LonelyWalk(Walk):
    SUPPORTS_CONCURRENT_SESSIONS = False


class BoundWalk(Walk):
    REQUIRES_SINGLE_THREAD_EXECUTOR = True


class Mirror(gymnasium.Env):
    """Shows its options and actions in the info."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Tuple(
        [gymnasium.spaces.Discrete(2), gymnasium.spaces.Box(0, 1, (1,), np.float16)]
    )

    def reset(self, seed=None, options=None):
        return 0, {"given": options}

    def step(self, action):
        return 0, 0.0, True, False, {"given": action}


class Relay(ParallelEnv):
    """Runner 0 leaves after two steps, as runner 1 arrives. The coach stays, and 2 never comes."""

    possible_agents = ("coach", ("runner", 0), ("runner", 1), ("runner", 2))
    space = gymnasium.spaces.Discrete(10)

    def observation_space(self, agent):
        return self.space

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents, self.steps = ["coach", ("runner", 0)], 0
        return dict.fromkeys(self.agents, np.int64(0)), {"common": {}}

    def step(self, actions):
        assert list(actions) == self.agents
        self.steps += 1
        rewards = dict.fromkeys(self.agents, 1)
        over = dict.fromkeys(self.agents, self.steps == 4)
        if self.steps == 2:
            over |= {("runner", 0): True, ("runner", 1): False}
            rewards[("runner", 0)] = 5
        self.agents = [agent for agent in over if not over[agent]]
        seen = dict.fromkeys(over, np.int64(self.steps))
        return seen, rewards, over, dict.fromkeys(over, False), {}


class LookAlike:
    """Inherits from nothing."""

    SUPPORTS_CONCURRENT_SESSIONS = False

    def __init__(self, goal=2):
        self.goal, self.store, self.steps = goal, sqlite3.connect(":memory:"), None

    def reset(self, task_id="easy", module_override=None, seed=None, episode_id=None):
        if task_id not in ("easy", "hard"):
            raise ValueError(f"no task is called {task_id}")
        self.steps, self.id, self.task = 0, episode_id, task_id
        return guest_models.Sight(task=task_id, seed=seed)

    def step(self, action: Move):
        self.steps += self.store.execute("select 1").fetchone()[0]
        return guest_models.Result(
            observation=guest_models.Sight(task=self.task),
            reward=action.by,
            done=self.steps == self.goal,
            feedback="fine",
            episode_id=self.id,
        )

    def state(self):
        if self.steps is None:
            raise RuntimeError("reset first")
        return {"episode": {"episode_id": self.id, "step_count": self.steps}}
