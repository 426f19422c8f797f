"""Ways to pay less."""

from .money import percent_share, reduced_amount

COUPONS = {"WELCOME": 500, "SPRING": 1500}
BULK_QUANTITY = 10
BULK_PERCENT = 15


def coupon_value(coupon: str | None) -> int:
    """The cents that a coupon takes off. A missing or unknown one is worth nothing."""
    if coupon is None or coupon not in COUPONS:
        return 0
    return COUPONS[coupon]


def bulk_saving(cents: int, quantity: int) -> int:
    """The saving on an order of at least the bulk quantity. Smaller orders save nothing."""
    if quantity >= BULK_QUANTITY:
        return percent_share(cents, BULK_PERCENT)
    return 0


def discounted_price(cents: int, quantity: int, coupon: str | None) -> int:
    """The price after the better of the bulk saving and the coupon."""
    from_bulk = bulk_saving(cents, quantity)
    from_coupon = coupon_value(coupon)
    discount = max(from_bulk, from_coupon)
    return reduced_amount(cents, discount)
