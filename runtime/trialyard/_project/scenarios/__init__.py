"""The readers of a scenario: its layers, its parameters, and each of its larger keys."""
