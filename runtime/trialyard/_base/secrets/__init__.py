"""Keeps tokens, keys and passwords out of logs, errors and records."""
