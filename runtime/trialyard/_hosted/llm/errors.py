"""Why a model's server gave no completion."""

from collections.abc import Mapping
from typing import Any


class NoCompletion(Exception):
    """The server gave no answer for this action, but may for the next."""

    def __init__(self, problem: str, sent: Mapping[str, Any]) -> None:
        super().__init__(problem)
        self.sent = sent
        """The body of the last request, without its messages."""


class TooSlow(NoCompletion):
    """The request timed out."""


class TooLong(NoCompletion):
    """The conversation does not fit the model's context."""


class Filtered(NoCompletion):
    """The server refused the prompt for what it says."""
