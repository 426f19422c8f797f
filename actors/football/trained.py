"""A team that plays with the weights that scripts/self_play.py publishes, in NumPy alone."""

import numpy as np

import trialyard
from environments.football.pitch import HEIGHT, WIDTH, squares

MODEL = "football"
NEAR = 3  # a player who is further off along an axis counts as this far
SCALES = {"has_ball": 1, "shot_chance": 50, "goals_for": 2, "goals_against": 2}
FEATURES = 4 * (WIDTH + HEIGHT) + 6 * (2 * NEAR + 1) + len(SCALES)


def features(views: dict) -> np.ndarray:
    """The network's input: flags for where each player is, on the pitch and from `you`."""
    players = np.stack(squares(views), axis=-2)
    ways = (players[..., 1:, :] - players[..., :1, :]).clip(-NEAR, NEAR) + NEAR
    places = [(players[..., 0], WIDTH), (players[..., 1], HEIGHT), (ways, 2 * NEAR + 1)]
    rows = views["has_ball"].shape
    flags = [np.eye(n, dtype=np.float32).take(each, 0).reshape(*rows, -1) for each, n in places]
    numbers = [views[name][..., None] / most for name, most in SCALES.items()]
    return np.concatenate([*flags, *numbers], axis=-1, dtype=np.float32)


@trialyard.policy(vector=True)
async def trained(views: dict, batch: trialyard.Batch) -> tuple[dict, dict]:
    """Samples from the published network, whose outputs are a logit for each move, and a value."""
    config = batch.config
    *hidden, last = await batch.fetch(MODEL, config.version if config.HasField("version") else None)
    outputs = features(views)
    for layer in hidden:
        outputs = np.maximum(outputs @ layer["weight"].T + layer["bias"], 0)
    outputs = outputs @ last["weight"].T + last["bias"]
    logits, values = outputs[:, :-1], outputs[:, -1]

    log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    moves = (np.exp(log_probs[:, :-1]).cumsum(axis=1) <= batch.random()[:, None]).sum(axis=1)
    return {"move": moves}, {"log_prob": log_probs[np.arange(len(moves)), moves], "value": values}
