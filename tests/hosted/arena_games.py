"""Games for TextArena that do what some of its own do, with no network."""

import random

import numpy as np
import textarena
from textarena.envs.utils.jury import OpenRouterJury


class Dice(textarena.Env):
    """Draws from every generator, when it is made, reset and stepped."""

    def __init__(self):
        self.first = random.random()

    def reset(self, num_players, seed=None):
        early = random.random()
        self.state = textarena.SinglePlayerState(num_players, seed)
        self.state.reset({}, lambda **_: f"{self.first} {early}")

    def step(self, action):
        print("Rolling")
        rolls = random.random(), np.random.rand(), np.random.default_rng().random()
        self.state.add_observation(str(rolls), textarena.ObservationType.GAME_MESSAGE)
        if self.state.turn == 5:
            self.state.set_outcome(rolls[0], "Rolled.")
        return self.state.step()


class Words(Dice):
    def __init__(self):
        from nltk.data import find

        find("corpora/no_such_words")


class Judged(Dice):
    def __init__(self):
        super().__init__()
        self.jury = OpenRouterJury(["Yes", "No"], jury_size=0)
        self.jury.jury = [self._unreachable]

    def _unreachable(self, prompt):
        raise OSError("no route")

    def step(self, action):
        self.state.set_outcome(self.jury.evaluate(context=action)["Yes"])
        return self.state.step()


for game in (Dice, Words, Judged):
    textarena.envs.registration.ENV_REGISTRY.pop(f"{game.__name__}-v0", None)
    textarena.register(f"{game.__name__}-v0", game)
