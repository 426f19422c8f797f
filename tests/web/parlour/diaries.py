"""OpenEnv classes that remember everything that they were told, across resets."""

import os
import threading

from openenv.core.env_server import Action, Environment, Observation, State

OPEN = []
GO_ON = threading.Event()


class Entry(Action):
    text: str = ""


class Pages(Observation):
    pages: list[str]


class Diary(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self):
        super().__init__()
        assert self.SUPPORTS_CONCURRENT_SESSIONS or not OPEN
        self.pages, self.shelf = [], OPEN
        self.shelf.append(self)

    def reset(self, seed=None, episode_id=None, note=None) -> Pages:
        if note == "bad":
            raise ValueError("No such note.")
        self.pages += [note] if note else []
        return Pages(pages=self.pages)

    def step(self, action: Entry) -> Pages:
        if action.text == "raise":
            raise RuntimeError("The ink ran out.")
        if action.text == "hang":
            GO_ON.wait()
        if action.text == "exit":
            os._exit(3)
        return Pages(pages=self.pages, done=action.text == "end")

    @property
    def state(self) -> State:
        return State()

    def close(self):
        self.shelf.remove(self)


class OnlyDiary(Diary):
    SUPPORTS_CONCURRENT_SESSIONS = False
