"""The rules, for many matches at once. Each team is one seat, and steers one player at a time."""

import numpy as np
from football_pb2 import PASS, SHOOT

from environments.football.drawing import draw
from environments.football.pitch import (
    CENTRE,
    HEIGHT,
    PLAYERS,
    TEAMS,
    WIDTH,
    distance,
    faces_goal,
    mirrored,
)
from trialyard import VectorStep

GOALS_TO_WIN = 3
STEPS = np.array([(0, 0), (0, 0), (0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)])  # by Move
SHOT_CHANCES = np.array([0, 0, 0, 0, 0, 30, 55, 80, 100])  # by x
KICK_OFF_X = (3, 1)
KEEPER = (0, CENTRE)


class Football:
    public_picture = True

    def __init__(self, size: int, config: None) -> None:
        self.rows = np.arange(size)
        # By row, team and player. A team steers its player 0, who has the ball if the team does.
        self.squares = np.zeros((size, 2, 2, 2), int)
        self.before = self.squares.copy()
        self.attacker = np.zeros(size, int)
        self.goals = np.zeros((size, 2), int)
        self.news = np.full(size, "", object)
        # One for each row, so that a match depends on its own seed and not on its neighbours.
        self.rngs: dict[int, np.random.Generator] = {}

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> VectorStep:
        for row, seed in zip(rows, seeds, strict=True):
            self.rngs[row] = np.random.default_rng(seed)
            self._kick_off(row, self.rngs[row].integers(2))
        self.goals[rows], self.news[rows] = 0, ""
        return VectorStep(self._views(rows))

    def step(self, actions: dict) -> VectorStep:
        moves = np.stack([actions[team]["move"] for team in TEAMS], axis=1)
        with_ball = moves[self.rows, self.attacker]
        # A shot is quicker than legs, so it is judged on the position that the teams saw.
        shots = [(row, self.attacker[row]) for row in np.flatnonzero(with_ball == SHOOT)]
        chances, lead = self._shot_chances(), np.zeros(len(moves))

        self._run(moves)
        self._swap_players(moves == PASS)
        self._tackle(with_ball == PASS)
        for row, team in shots:
            is_goal = self.rngs[row].integers(100) < chances[row]
            self.goals[row, team] += is_goal
            lead[row] = is_goal * (1, -1)[team]
            deed = "wins!" if self.goals[row, team] == GOALS_TO_WIN else "scores!"
            self.news[row] = f"{TEAMS[team].title()} {deed if is_goal else 'misses'}"
            self._kick_off(row, 1 - team)
        return VectorStep(
            self._views(self.rows),
            rewards={"blue": lead, "red": 0 - lead},
            terminated=self.goals.max(axis=1) >= GOALS_TO_WIN,
        )

    def picture(self, row: int, seat: str | None = None) -> str:
        state = self.squares, self.before, self.attacker, self.goals, self.news
        return draw(*(each[row] for each in state), self._shot_chances()[row], seat)

    def _kick_off(self, row: int, team: int) -> None:
        self.squares[row, :, :, 0] = KICK_OFF_X
        self.squares[row, :, :, 1] = self.rngs[row].integers(HEIGHT, size=(2, 2))
        self.before[row], self.attacker[row] = self.squares[row], team

    def _run(self, moves: np.ndarray) -> None:
        self.before = self.squares.copy()
        steered, mate = self.squares[:, :, 0], self.squares[:, :, 1]

        # A mate runs up the far wing in attack, and back to its goal in defence. It awaits a pass.
        wing = np.where(steered[..., 1] < CENTRE, HEIGHT - 1, 0)
        post = np.stack([np.full_like(wing, WIDTH - 3), wing], axis=-1)
        way = np.where(_flags(self.attacker)[..., None], post, KEEPER) - mate
        mate += np.sign(way) * _flags(abs(way).argmax(axis=-1)) * (moves != PASS)[..., None]
        steered[:] = (steered + STEPS[moves]).clip(0, (WIDTH - 1, HEIGHT - 1))

    def _swap_players(self, teams: np.ndarray) -> None:
        for squares in (self.squares, self.before):
            squares[teams] = squares[teams][:, ::-1]

    def _tackle(self, has_passed: np.ndarray) -> None:
        """Give the ball to a defender who meets it, or who is next to where a pass arrives."""
        ball, defenders = self._ball_and_defenders(self.squares)
        ball_was, were = self._ball_and_defenders(self.before)
        takes = distance(defenders, ball) <= has_passed[:, None]
        takes |= (distance(defenders, ball_was) == 0) & (distance(were, ball) == 0)
        is_lost = takes.any(axis=1)
        self.attacker ^= is_lost
        self._swap_players((is_lost & ~takes[:, 0])[:, None] & _flags(self.attacker))
        self.news[:] = ""
        self.news[is_lost] = [f"{TEAMS[t].title()} takes the ball" for t in self.attacker[is_lost]]

    def _shot_chances(self) -> np.ndarray:
        ball, defenders = self._ball_and_defenders(self.squares)
        in_the_way = (defenders[..., 0] >= ball[..., 0]) & (defenders[..., 1] == ball[..., 1])
        x, y = ball[:, 0].T
        return SHOT_CHANCES[x] * (faces_goal(y) & ~in_the_way.any(axis=1))

    def _ball_and_defenders(self, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their squares, as the attacking team sees them."""
        rows, attacker = self.rows, self.attacker
        return squares[rows, attacker, :1], mirrored(squares[rows, 1 - attacker])

    def _views(self, rows: np.ndarray) -> dict:
        squares, goals, chances = self.squares[rows], self.goals[rows], self._shot_chances()[rows]
        views = {}
        for us, team in enumerate(TEAMS):
            xs, ys = np.concatenate([squares[:, us], mirrored(squares[:, 1 - us])], axis=1).T
            views[team] = {
                **{name: {"x": x, "y": y} for name, x, y in zip(PLAYERS, xs, ys, strict=True)},
                "has_ball": self.attacker[rows] == us,
                "shot_chance": chances,
                "goals_for": goals[:, us],
                "goals_against": goals[:, 1 - us],
            }
        return views


def _flags(which: np.ndarray) -> np.ndarray:
    """Turn each 0 or 1 into a pair of flags."""
    return which[..., None] == (0, 1)
