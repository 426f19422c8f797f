"""Scorers, which read recorded trials and write their scores as notes."""
