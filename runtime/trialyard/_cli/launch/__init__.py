"""Cogment's launch files: reading one, and running its scripts side by side."""
