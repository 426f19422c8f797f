"""The session of an environment: the same class as `trialyard.EnvironmentSession`."""

from trialyard._sessions.environment import EnvironmentSession

__all__ = ["EnvironmentSession"]
