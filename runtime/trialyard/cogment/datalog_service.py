"""`LogSample` and `LogParams`, under the module name that Cogment's programs import."""

from trialyard.cogment._samples import LogParams, LogSample

__all__ = ["LogParams", "LogSample"]
