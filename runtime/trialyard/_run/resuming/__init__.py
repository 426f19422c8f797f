"""Resuming: finding the stored run, checking that it still fits, and what it has played."""
