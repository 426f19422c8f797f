"""Scores, and the rows that reports, scorers and resuming read instead of whole records."""
