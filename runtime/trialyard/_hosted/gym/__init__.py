"""Gymnasium and PettingZoo environments, hosted as implementations."""
