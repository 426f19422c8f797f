"""Amounts of money, in whole cents."""


def percent_share(cents: int, percent: int) -> int:
    """That percentage of an amount, up to the whole of it. Half a cent rounds up."""
    scaled_cents = cents * min(percent, 100)
    return (scaled_cents + 50) // 100


def reduced_amount(cents: int, discount: int) -> int:
    """What is left after a discount, and never below zero."""
    cents_left = cents - discount
    return max(cents_left, 0)


def even_split(cents: int, parts: int) -> tuple[int, int]:
    """Splits an amount into equal shares, with a remainder of odd cents."""
    share = cents // parts
    remainder = cents - share * parts
    return share, remainder


def price_label(cents: int, symbol: str | None) -> str:
    """An amount as a customer reads it, in dollars unless a symbol is given."""
    if symbol is None:
        symbol = "$"
    whole_units, small_change = divmod(cents, 100)
    return f"{symbol}{whole_units}.{small_change:02}"
