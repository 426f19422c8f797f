"""A scenario's sources of signals: feeds, event files and functions."""
