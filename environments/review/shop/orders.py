"""From a basket to a bill."""

from .catalog import line_amounts
from .discounts import discounted_price
from .money import price_label
from .shipping import postage_due
from .stock import allocation, free_units


def goods_total(basket: dict[str, int], percent: int, coupon: str | None) -> int:
    """The price of the goods after discounts, plus the tax on their full price."""
    cents = 0
    total_tax = 0
    for item, quantity in basket.items():
        line_cents, tax = line_amounts(item, quantity, percent)
        cents += line_cents
        total_tax += tax
    unit_count = sum(basket.values())
    return discounted_price(cents, unit_count, coupon) + total_tax


def bill_text(basket: dict[str, int], zone: str, cents: int, symbol: str | None) -> str:
    """What the customer owes for goods worth these cents, with postage."""
    amount_due = cents + postage_due(basket, zone, cents)
    return price_label(amount_due, symbol)


def delivery_note(quantity: int, on_hand: int, reserved: int) -> str:
    """Tells the customer how much is on its way, and how much will follow, if any."""
    available = free_units(on_hand, reserved)
    ready, delayed = allocation(quantity, available)
    if delayed > 0:
        return f"{ready} sent, {delayed} to follow"
    return f"{ready} sent"
