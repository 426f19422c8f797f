"""Teaches `learner` by policy gradient, from nothing. Each update is published as a version."""

from pathlib import Path

import numpy as np
from catch import UNTRAINED, chances

import trialyard

HERE = Path(__file__).parent
UPDATES, LEARNING_RATE, DISCOUNT = 40, 0.05, 0.9


def returns(seat):
    """The discounted reward from each tick to the end of its trial, shaped [tick, row]."""
    goes_on, total, later = ~(seat.terminated | seat.truncated), np.zeros(seat.rewards.shape), 0
    for tick in reversed(range(len(total))):
        later = total[tick] = seat.rewards[tick] + DISCOUNT * goes_on[tick] * later
    return total


def gradient(weights, seat):
    """The direction in which moves that led to more reward become more likely."""
    seen, earned = (seat.observations["fruit"], seat.observations["basket"]), returns(seat)
    advantages = (earned - earned.mean(axis=1, keepdims=True)) * seat.acted
    surprises = np.eye(3)[seat.actions] - chances(weights[seen])
    total = np.zeros_like(weights)
    np.add.at(total, seen, advantages[..., None] * surprises)
    return total


def train(store=HERE / ".trialyard" / "trials.db"):
    weights, place = UNTRAINED, {"project": HERE, "store": store}
    with trialyard.rollouts(vector=512, ticks=24, seed=0, record=False, **place) as rollouts:
        rollouts.publish("catch", weights)
        for update in range(UPDATES):
            rollout = next(rollouts)
            weights = weights + LEARNING_RATE * gradient(weights, rollout["ana"])
            version = rollouts.publish("catch", weights)
            if update % 5 == 0:
                caught = np.mean([result.returns["ana"] for result in rollout.results])
                print(f"Version {version - 1} catches {caught:.0%}")


if __name__ == "__main__":
    train()
