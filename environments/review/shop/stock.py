"""What is on the shelves."""

from .catalog import unit_price
from .money import percent_share


def free_units(on_hand: int, reserved: int) -> int:
    """The units that nobody has reserved, and never below zero."""
    spare_units = on_hand - reserved
    return max(spare_units, 0)


def allocation(quantity: int, available: int) -> tuple[int, int]:
    """Divides an order: what is available is ready, and the rest is delayed."""
    ready = min(quantity, available)
    delayed = quantity - ready
    return ready, delayed


def reorder_size(on_hand: int, threshold: int, capacity: int) -> int:
    """Enough to fill the shelf once it holds at most the threshold, and nothing before."""
    if on_hand <= threshold:
        return capacity - on_hand
    return 0


def insured_value(shelves: dict[str, int], percent: int) -> int:
    """That percentage of the price of everything on the shelves."""
    cents = 0
    for item, quantity in shelves.items():
        cents += unit_price(item) * quantity
    return percent_share(cents, percent)
