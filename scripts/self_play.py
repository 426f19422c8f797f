"""Teaches a football team by PPO and self-play, then ranks its checkpoints in a tournament."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for matrices this small, more only wait
sys.path.insert(0, str(Path(__file__).parent.parent))

import click
import numpy as np
import torch
from torch import nn

import trialyard
from actors.football.trained import FEATURES, MODEL, features

ROOT = Path(__file__).parent.parent
MATCHES, TICKS = 256, 16
HIDDEN, MOVES = 64, 7
DISCOUNT, TRACE = 0.97, 0.85
EPOCHS, MINIBATCH, LEARNING_RATE = 2, 1024, 0.003
CLIP, VALUE_WEIGHT, ENTROPY_WEIGHT = 0.2, 0.5, 0.03


def advantages(rewards, values, next_values, terminated, truncated):
    """Generalized advantage estimates, from tensors shaped [tick, row].

    A match that was won has no future. One that ran out of ticks would have had one, so its last
    observation is valued. Neither takes anything from the match that follows it in its row.
    """
    errors = rewards + DISCOUNT * next_values * ~terminated - values
    goes_on, estimates, later = ~(terminated | truncated), torch.empty_like(errors), 0
    for tick in reversed(range(len(errors))):
        later = estimates[tick] = errors[tick] + DISCOUNT * TRACE * goes_on[tick] * later
    return estimates


@torch.no_grad()
def samples(net: nn.Module, rollout: trialyard.Rollout) -> list[torch.Tensor]:
    """The inputs, moves, log-probabilities, advantages and returns of both teams' actions."""

    def both(part) -> torch.Tensor:
        return torch.from_numpy(np.concatenate([part(team) for team in rollout.values()], axis=1))

    values = both(lambda team: team.action_info["value"])
    gains = advantages(
        both(lambda team: team.rewards).float(),
        values,
        net(both(lambda team: features(team.next_observations)))[..., -1],
        both(lambda team: team.terminated),
        both(lambda team: team.truncated),
    )
    inputs = both(lambda team: features(team.observations))
    moves = both(lambda team: team.actions["move"])
    log_probs = both(lambda team: team.action_info["log_prob"])
    acted = both(lambda team: team.acted)  # false where a trial failed
    return [each[acted] for each in (inputs, moves, log_probs, gains, gains + values)]


def loss(net: nn.Module, inputs, moves, old_log_probs, gains, returns) -> torch.Tensor:
    outputs = net(inputs)
    policy = torch.distributions.Categorical(logits=outputs[:, :-1], validate_args=False)
    ratios = (policy.log_prob(moves) - old_log_probs).exp()
    gains = (gains - gains.mean()) / (gains.std() + 1e-8)
    surrogate = torch.minimum(ratios * gains, ratios.clamp(1 - CLIP, 1 + CLIP) * gains)
    value_errors = (outputs[:, -1] - returns).square()
    return (VALUE_WEIGHT * value_errors - surrogate - ENTROPY_WEIGHT * policy.entropy()).mean()


def train(updates: int, **where) -> Iterator[int]:
    """Publishes the network, untrained and after each update, and yields each version's number."""
    torch.set_num_threads(1)
    torch.manual_seed(where["seed"])
    layers = [nn.Linear(FEATURES, HIDDEN), nn.Linear(HIDDEN, HIDDEN), nn.Linear(HIDDEN, MOVES + 1)]
    net = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    optimizer = torch.optim.Adam(net.parameters())
    teams = {"blue": "trained", "red": "trained"}
    with trialyard.rollouts(
        "football", actors=teams, vector=MATCHES, ticks=TICKS, record=False, **where
    ) as rollouts:
        yield rollouts.publish(MODEL, [layer.state_dict() for layer in layers])
        for update in range(updates):
            columns = samples(net, next(rollouts))
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)
            for _ in range(EPOCHS):
                for some in torch.randperm(len(columns[0])).split(MINIBATCH):
                    optimizer.zero_grad()
                    loss(net, *(column[some] for column in columns)).backward()
                    nn.utils.clip_grad_norm_(net.parameters(), 0.5)
                    optimizer.step()
            yield rollouts.publish(MODEL, [layer.state_dict() for layer in layers])


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--updates", type=click.IntRange(1), default=200, help=f"Of {MATCHES * TICKS} ticks.")
@click.option("--games", type=click.IntRange(1), default=25, help="For each pairing and side.")
@click.option("--seed", type=click.IntRange(0, 2**30), default=0)
@click.option("--store", type=Path, default=ROOT / ".trialyard" / "trials.db")
def main(updates: int, games: int, seed: int, store: Path) -> None:
    where, entrants = {"seed": seed, "project": ROOT, "store": store}, []
    print("Version      Ticks   Goal difference against scripted")
    for done, version in enumerate(train(updates, **where)):
        if done in (updates // 16, updates // 4, updates):
            entrants.append(trialyard.Entrant(f"v{version}", "trained", {"version": version}))
        if done % 20 == 0 or done == updates:
            test = {"actors": {"blue": "trained"}, "trials": 100, "vector": 100, "record": False}
            leads = [each.returns["blue"] for each in trialyard.run("football", **test, **where)]
            print(f"{version:>7}{done * MATCHES * TICKS:>11,}{np.mean(leads):>+8.2f}", flush=True)

    entrants += ["scripted", "random"]
    league = trialyard.tournament("football", entrants=entrants, games=games, vector=games, **where)
    print(f"\n{'Entrant':<10}{'Rating':>7}{'Won':>6}{'Drawn':>7}{'Lost':>6}")
    for each in league.ranking:
        print(f"{each.entrant:<10}{each.rating:>7.1f}{each.wins:>6}{each.draws:>7}{each.losses:>6}")


if __name__ == "__main__":
    try:
        main()
    except trialyard.TrialyardError as error:
        sys.exit(str(error))
