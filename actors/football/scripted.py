"""A team that follows a few rules of thumb."""

import numpy as np
from football_pb2 import DOWN, LEFT, PASS, RIGHT, SHOOT, STAY, UP

import trialyard
from environments.football.pitch import CENTRE, distance, faces_goal, squares


@trialyard.policy(vector=True)
def scripted(views: dict, batch: trialyard.Batch) -> dict:
    """Shoots at even odds, and passes or dodges when blocked. In defence it blocks the way."""
    you, mate, *rivals = squares(views)
    (x, y), (dx, dy), luck = you.T, (rivals[0] - you).T, batch.random()

    is_blocked = np.any([distance(each, you + np.array([1, 0])) <= 1 for each in rivals], axis=0)
    is_free = np.all([distance(each, mate) > 2 for each in rivals], axis=0)
    attack = {
        SHOOT: views["shot_chance"] > 50,
        PASS: is_blocked & is_free & (mate[:, 0] >= x),
        DOWN: (is_blocked & (luck < 0.3)) | (~faces_goal(y) & (y < CENTRE) & (luck < 0.7)),
        UP: (is_blocked & (luck < 0.6)) | (~faces_goal(y) & (y > CENTRE) & (luck < 0.7)),
    }
    defence = {
        PASS: (dx < 0) & (mate[:, 0] < x),
        UP: dy < 0,
        DOWN: dy > 0,
        LEFT: dx < 1,
        RIGHT: (dx > 1) | (luck < 0.3),
    }
    moves = np.where(views["has_ball"], _first(attack, RIGHT), _first(defence, STAY))
    return {"move": moves}


def _first(reasons: dict[int, np.ndarray], otherwise: int) -> np.ndarray:
    """For each row, the first move that has a reason."""
    return np.select([*reasons.values()], [*reasons], otherwise)
