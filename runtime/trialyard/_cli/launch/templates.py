"""The part of Go's templates that launch files use: variables, quoted text and comments."""

import json
import re
from collections.abc import Mapping, Sequence

from trialyard._config.scalars import Misfit, quoted

NO_VALUE = "<no value>"
"""What Go writes for a variable that is not set."""
_ALL_ARGUMENTS = "__ALL_ARGS"
_ACTION = re.compile(
    r"""
    (?: (?:(?<!\s)\s+)? \{\{-\s | \{\{ ) \s*
    (?: \.(?P<name>[^\W\d]\w*) | (?P<text>"(?:[^"\\\n]|\\[\\"nrt])*") | `(?P<raw>[^`]*)`
      | /\* (?:(?!\*/).)* \*/ )
    (?: \s+-\}\}\s* | \s*\}\} )
    | (?P<other> \{\{ .*? (?:\}\}|\Z) )
    """,
    re.VERBOSE | re.DOTALL,
)


def argument_variables(arguments: Sequence[str]) -> dict[str, str]:
    """Return the names by which templates read the launcher's arguments."""
    padded = [*arguments, *[""] * (9 - len(arguments))]
    numbered = {f"__{number}": text for number, text in enumerate(padded, 1)}
    return numbered | {"__NB_ARGS": str(len(arguments)), _ALL_ARGUMENTS: " ".join(arguments)}


def is_all_arguments(template: str) -> bool:
    found = _ACTION.fullmatch(template)
    return found is not None and found["name"] == _ALL_ARGUMENTS


def names_in(template: str) -> list[str]:
    return [found["name"] for found in _ACTION.finditer(template) if found["name"]]


def fill(template: str, variables: Mapping[str, str]) -> str:
    """Return the template's text. A value is put in as it is, and never read as a template."""

    def value(found: re.Match[str]) -> str:
        if found["other"]:
            raise Misfit(
                f"has the template {quoted(found['other'])}, which trialyard does not run. "
                'Write {{.NAME}} for a variable, or {{"{{"}} for the braces themselves.'
            )
        if found["name"]:
            return variables.get(found["name"], NO_VALUE)
        return json.loads(found["text"], strict=False) if found["text"] else found["raw"] or ""

    return _ACTION.sub(value, template)
