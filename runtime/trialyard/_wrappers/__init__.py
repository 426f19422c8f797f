"""Wrappers that present trials as Gymnasium, PettingZoo or TRL environments."""
