"""OpenEnv classes and servers, hosted as implementations."""
