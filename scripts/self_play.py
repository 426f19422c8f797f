"""Teaches a network tic-tac-toe by self-play, then ranks its checkpoints in a tournament.

The method is Q-learning: a move is worth its reward if it ends the game, and otherwise minus the
worth of the rival's best reply. Games against `random` only measure; nothing is learnt from them.
"""

import argparse
import asyncio
import os
import sys
import time
from itertools import pairwise, zip_longest
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for matrices this small, more only wait
sys.path.insert(0, str(Path(__file__).parent.parent))

import numpy as np

import trialyard
from actors.tictactoe import MODEL, activations

ROOT = Path(__file__).parent.parent
GAME = "pettingzoo:classic/tictactoe-v3"
SEATS = ("player_1", "player_2")
PARALLEL = 64
GAMES_A_ROUND = 200
EXPLORE = 0.6

SIZES = (18, 128, 128, 9)
STEPS_A_ROUND = 600
MOVES_A_STEP = 128
LEARNING_RATE = 0.003
DISCOUNT = 0.9

# Each row lists the squares as they lie after one of the board's eight turns and flips.
_GRID = np.arange(9).reshape(3, 3)
SYMMETRIES = np.array([np.rot90(g, turns).ravel() for g in (_GRID, _GRID.T) for turns in range(4)])


class Learner:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.layers = [
            {"weights": self.rng.normal(0, inputs**-0.5, (inputs, width)), "bias": np.zeros(width)}
            for inputs, width in pairwise(SIZES)
        ]
        self.moves: dict[tuple[bytes, int], tuple] = {}
        self._moments = [dict.fromkeys(layer, (0.0, 0.0)) for layer in self.layers]
        self._steps = 0

    def remember(self, game: trialyard.TrialResult) -> None:
        """Each distinct move is kept once: the game holds no chance, so a repeat says nothing."""
        rows = sorted(game.transitions(), key=lambda row: row.tick)
        for row, reply in zip_longest(rows, rows[1:]):
            board = row.observation["observation"].reshape(9, 2)
            after = reply.observation["observation"].reshape(9, 2) if reply else board
            for squares in SYMMETRIES:
                seen, move = board[squares].ravel(), squares.tolist().index(row.action)
                lesson = seen, move, row.reward, after[squares].ravel(), reply is None
                self.moves[seen.tobytes(), move] = lesson

    def learn(self, rate: float) -> None:
        lessons = [self.moves[key] for key in sorted(self.moves)]  # games end in any order
        boards, moves, rewards, after, over = map(np.array, zip(*lessons, strict=True))
        free = after.reshape(-1, 9, 2).sum(axis=2) == 0
        for step in range(STEPS_A_ROUND):
            if step % 100 == 0:
                replies = np.where(free, activations(self.layers, after)[-1], -1).max(axis=1)
                targets = np.where(over, rewards, -DISCOUNT * replies.clip(-1, 1))
            some = self.rng.integers(len(moves), size=MOVES_A_STEP)
            self._descend(boards[some], moves[some], targets[some], rate)

    def _descend(
        self, boards: np.ndarray, moves: np.ndarray, targets: np.ndarray, rate: float
    ) -> None:
        """One step of Adam on the squared error of these moves."""
        *inputs, worth = activations(self.layers, boards)
        error = (worth - targets[:, None]) * np.eye(9)[moves] / len(moves)
        self._steps += 1
        rate *= (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for layer, moments, given in reversed(
            [*zip(self.layers, self._moments, inputs, strict=True)]
        ):
            gradients = {"weights": given.T @ error, "bias": error.sum(axis=0)}
            error = (error @ layer["weights"].T) * (given > 0)
            for key, gradient in gradients.items():
                mean, square = moments[key]
                mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
                moments[key] = mean, square
                layer[key] -= rate * mean / (np.sqrt(square) + 1e-8)


async def play(yard: trialyard.Orchestrator, seats: tuple[str, ...], explore: float, **run):
    """Yields games with the latest network in these seats, and `random` in any other."""
    async for game in yard.run(
        GAME,
        actors=dict.fromkeys(seats, "tictactoe"),
        settings={f"actors.{seat}.config.explore": explore for seat in seats},
        parallel=PARALLEL,
        **run,
    ):
        if game.error:
            raise trialyard.TrialyardError(f"{game.error}\n{game.error.traceback}")
        yield game


async def against_random(yard: trialyard.Orchestrator, games: int, seed: int) -> str:
    columns = ""
    for seat in SEATS:
        played = play(yard, (seat,), 0, trials=games, seed=seed)
        returns = np.array([game.returns[seat] async for game in played])
        columns += f"{np.mean(returns > 0):>12.1%}{np.mean(returns < 0):>8.1%}"
    return columns


async def main(rounds: int, test_games: int, seed: int, store: Path | None) -> None:
    learner, began = Learner(seed), time.monotonic()
    seeds = iter(learner.rng.integers(2**48, size=rounds + 3).tolist())
    async with trialyard.Orchestrator(ROOT, store=store, record=store is not None) as yard:
        print(f"{'Against random:':<23}{'moving first':>20}{'moving second':>20}")
        print(f"{'Version':>7}{'Games':>8}{'Seconds':>8}" + f"{'won':>12}{'lost':>8}" * 2)
        checkpoints, curve_seed = [], next(seeds)
        for done in range(rounds + 1):
            if done:
                run = {"trials": GAMES_A_ROUND, "seed": next(seeds), "transitions": True}
                async for game in play(yard, SEATS, EXPLORE, **run):
                    learner.remember(game)
                learner.learn(LEARNING_RATE * (1 - (done - 1) / rounds))
            version = await yard.publish(MODEL, learner.layers)
            if done == rounds or done & (done - 1) == 0:  # 0, 1, 2, 4, 8 and so on
                checkpoints.append(version)
                rates = await against_random(yard, max(test_games // 5, 1), curve_seed)
                seconds = time.monotonic() - began
                print(f"{version:>7}{done * GAMES_A_ROUND:>8}{seconds:>8.0f}{rates}", flush=True)
        rates = await against_random(yard, test_games, next(seeds))
        print(f"{f'Final, {test_games} new games':<23}{rates}\n", flush=True)

        entrants = [
            trialyard.Entrant(f"version {each}", "tictactoe", {"version": each, "explore": 0.1})
            for each in checkpoints
        ]
        league = await yard.tournament(
            GAME,
            entrants=[*entrants, "random"],
            games=max(test_games // 25, 1),
            seed=next(seeds),
            parallel=PARALLEL,
        )
    print("A tournament, in which one move in ten is random so that games differ:")
    print(f"{'Entrant':<12}{'Rating':>8}{'Won':>6}{'Drawn':>7}{'Lost':>6}")
    for each in league.ranking:
        print(f"{each.entrant:<12}{each.rating:>8.1f}{each.wins:>6}{each.draws:>7}{each.losses:>6}")
    print(f"\nDone in {time.monotonic() - began:.0f} s.")


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=count, default=8, help=f"of {GAMES_A_ROUND} games each")
    parser.add_argument("--test-games", type=count, default=500, help="for each seat, at the end")
    parser.add_argument("--seed", type=count, default=0)
    parser.add_argument("--store", type=Path, help="record the games and keep the weights here")
    arguments = parser.parse_args()
    if not arguments.test_games:
        parser.error("--test-games must be at least 1")
    try:
        asyncio.run(main(**vars(arguments)))
    except trialyard.TrialyardError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
