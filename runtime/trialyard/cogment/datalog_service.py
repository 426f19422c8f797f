"""Cogment's SDK keeps `LogSample` here, and its programs import it from here."""

from trialyard.cogment._samples import LogParams, LogSample

__all__ = ["LogParams", "LogSample"]
