"""A network that plays pettingzoo:classic/tictactoe-v3 with what scripts/self_play.py publishes.

Its config may hold `version`, by default the latest, and `explore`, the chance of a random move.
"""

from typing import TYPE_CHECKING, Any

import trialyard

if TYPE_CHECKING:
    from numpy import ndarray

MODEL = "tictactoe"
Layers = list[dict[str, "ndarray"]]


def activations(layers: Layers, boards: "ndarray") -> list["ndarray"]:
    """The input and each layer's output. The last is what each square is worth to the mover."""
    outputs = [boards]
    for layer in layers:
        summed = outputs[-1] @ layer["weights"] + layer["bias"]
        outputs.append(summed if layer is layers[-1] else summed.clip(min=0))
    return outputs


@trialyard.policy(batch=128)
async def network(observations: list[Any], sessions: list[trialyard.ActorSession]) -> list[int]:
    import numpy as np  # here, so that the project's other samples load without it

    boards = np.array([seen["observation"].ravel() for seen in observations], float)
    free = np.array([seen["action_mask"] for seen in observations], bool)

    # In a tournament, one batch holds the seats of several checkpoints.
    players: dict[int, tuple[Layers, list[int]]] = {}
    for row, session in enumerate(sessions):
        layers = await session.fetch(MODEL, session.config.get("version"))
        players.setdefault(session.versions[MODEL], (layers, []))[1].append(row)
    worth = np.empty(free.shape)
    for layers, rows in players.values():
        worth[rows] = activations(layers, boards[rows])[-1]

    best = np.where(free, worth, -np.inf).argmax(axis=1)
    return [
        session.rng.choice(session.choices[""])
        if session.rng.random() < session.config["explore"]
        else move
        for session, move in zip(sessions, best.tolist(), strict=True)
    ]
