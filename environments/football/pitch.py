"""The pitch. A square is an (x, y) on an array's last axis, with x counted from a team's goal."""

import numpy as np

WIDTH, HEIGHT = 9, 5
CENTRE = HEIGHT // 2
TEAMS = ("blue", "red")
PLAYERS = ("you", "mate", "rival", "rival_mate")


def mirrored(squares: np.ndarray) -> np.ndarray:
    """The same squares, as the other team sees them."""
    return squares * (-1, 1) + (WIDTH - 1, 0)


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The number of steps from one square to another."""
    return abs(one - other).sum(axis=-1)


def faces_goal(y: np.ndarray) -> np.ndarray:
    return abs(y - CENTRE) <= 1


def squares(views: dict) -> list[np.ndarray]:
    """The squares of the four `PLAYERS`, from the columns of `football.View`."""
    return [np.stack([views[name]["x"], views[name]["y"]], axis=-1) for name in PLAYERS]
