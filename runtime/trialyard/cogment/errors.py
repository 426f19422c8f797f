"""Cogment's names for trialyard's errors, so that its programs catch what sessions raise."""

from trialyard._base.errors import ProjectError, TrialyardError

__all__ = ["CogmentError", "CogmentGenerateError"]

CogmentError = TrialyardError
CogmentGenerateError = ProjectError
