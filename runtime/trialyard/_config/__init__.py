"""Readers of configuration values, from YAML or JSON, that report each mistake with its line."""
