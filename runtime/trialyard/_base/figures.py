"""Numbers as people read them."""

import math
import re
from decimal import Decimal

_NUMBER = re.compile(r"(?<![\w-])-?\d[\d.]*|[0-9a-f]{8}-[0-9a-f-]{27}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def figure(value: float) -> str:
    return f"{value:z,.3f}" if 1e-3 <= abs(value) < 1e9 or abs(value) < 1e-12 else f"{value:.3e}"


def without_numbers(text: str) -> str:
    """The text with its numbers and ids blanked, so that similar messages compare equal."""
    return _NUMBER.sub("#", text)


def money(value: float | None) -> str:
    """An amount to the cent, or below 1 to three digits, and never with an exponent."""
    if value is None:
        return "-"
    return f"{value:,.2f}" if value >= 1 else f"{Decimal(f'{value:.3g}'):f}"
