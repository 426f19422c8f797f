"""Cogment's names for trialyard's errors, so that its programs catch what sessions raise."""

from trialyard._core.errors import ProjectError, TrialyardError

__all__ = ["CogmentError", "CogmentGenerateError"]

CogmentError = TrialyardError
CogmentGenerateError = ProjectError
