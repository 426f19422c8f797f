"""The ids of Gymnasium's environments whose versions differ among the releases that we support."""

from gymnasium.envs.registration import find_highest_version

TAXI = f"Taxi-v{find_highest_version(None, 'Taxi')}"
