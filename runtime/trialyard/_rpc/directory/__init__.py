"""Cogment's directory: its entries, their health, the file that keeps them, and its handlers."""
