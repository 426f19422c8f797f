"""Why a model's server gave no completion."""


class NoCompletion(Exception):
    """The server gave no answer for this action, but may for the next."""


class TooSlow(NoCompletion):
    """The request timed out."""


class TooLong(NoCompletion):
    """The conversation does not fit the model's context."""


class Filtered(NoCompletion):
    """The server refused the prompt for what it says."""
