"""Trains Stable-Baselines3's PPO on a scenario, and prints its mean return before and after.

Needs `pip install stable-baselines3`, so CI does not run it.
Usage: python scripts/train_ppo.py [SCENARIO] [--steps N]
"""

import argparse

import torch
from gymnasium.spaces import Dict
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

from trialyard.adapters import as_gymnasium


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="gymnasium:CartPole-v1")
    parser.add_argument("--steps", type=int, default=16_384)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with as_gymnasium(arguments.scenario, record=False) as env:
        policy = "MultiInputPolicy" if isinstance(env.observation_space, Dict) else "MlpPolicy"
        model = PPO(policy, env, seed=0)
        before, _ = evaluate_policy(model, model.get_env(), deterministic=False)
        model.learn(arguments.steps)
        after, _ = evaluate_policy(model, model.get_env())
    print(f"Mean return of 10 episodes: {before:.1f} untrained, {after:.1f} trained")


if __name__ == "__main__":
    main()
