"""Clear errors for what some of TextArena's games need: word lists, OpenRouter, a newer Python."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import openai
from textarena.envs.utils.jury import OpenRouterJury

from trialyard._base.faults import Fault, KnownFault

_MISSING_WORDS = re.compile(r"nltk\.download\('([^']+)'\)")


@contextmanager
def explained() -> Iterator[None]:
    """Turn an exception that says that the game lacks something into a fault that says what."""
    try:
        yield
    except LookupError as error:  # NLTK raises this long after a download has failed
        if not (missing := _MISSING_WORDS.search(str(error))):
            raise
        message = (
            f'The game needs NLTK\'s data "{missing[1]}", and could not download it. With a '
            f"network, run: python -m nltk.downloader {missing[1]}"
        )
        raise KnownFault(Fault("connection", message)) from None
    except openai.OpenAIError as error:
        raise _openrouter_failed(repr(error)) from None
    except ValueError as error:
        if "OPENROUTER_API_KEY" not in str(error):
            raise
        raise _openrouter_failed("there is no key") from None
    except SyntaxError as error:
        if sys.version_info >= (3, 12) or "textarena" not in (error.filename or ""):
            raise
        message = (
            f"Python 3.11 cannot read {error.filename}: {error.msg}. Try Python 3.12 or newer."
        )
        raise KnownFault(Fault("code", message)) from None


def watch_jury(game: object) -> None:
    """Make a jury raise if no juror votes. TextArena hides their errors, and calls that a draw."""
    for jury in vars(game).values():
        if isinstance(jury, OpenRouterJury):
            errors: list[Exception] = []
            jury.jury = [partial(_ask, juror, errors) for juror in jury.jury]
            jury.evaluate = partial(_verdict, jury.evaluate, errors)


def _ask(juror: Callable[[str], str], errors: list[Exception], prompt: str) -> str:
    try:
        return juror(prompt)
    except Exception as error:
        errors.append(error)
        raise


def _verdict(evaluate: Callable[[str], Any], errors: list[Exception], context: str) -> Any:
    errors.clear()
    if not any((votes := evaluate(context)).values()):
        raise _openrouter_failed(repr(errors[0]) if errors else "no juror gave a vote")
    return votes


def _openrouter_failed(reason: str) -> KnownFault:
    message = (
        f"The game asks models at OpenRouter, and that failed: {reason}. It needs a network, and "
        "a key in OPENROUTER_API_KEY."
    )
    return KnownFault(Fault("connection", message))
