"""`ShapeError`, and the sentences that every check of a value has in common."""

import reprlib
from collections.abc import Mapping
from typing import Any

from trialyard._base.errors import UsageError, suggest


class ShapeError(UsageError):
    """A value that does not fit its type. `path` leads to the part at fault, as in `moves.0.x`."""

    def __init__(self, path: str, message: str) -> None:
        super().__init__(path, message)
        self.path = path
        self.message = message

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


def within(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def expected(path: str, what: str, value: object) -> ShapeError:
    return ShapeError(path, f"expected {what}, but got {reprlib.repr(value)}.")


def unknown_field(path: str, key: Any, known: Mapping[str, Any]) -> ShapeError:
    return ShapeError(within(path, key), f"there is no such field. {suggest(key, known)}")


def missing_field(path: str, key: str) -> ShapeError:
    return ShapeError(within(path, key), "this field is required.")
