"""What it costs to send an order."""

from .catalog import basket_weight
from .money import even_split

ZONE_RATES = {"home": 400, "abroad": 1100}
PACKAGING_GRAMS = 150
PARCEL_GRAMS = 2000
FREE_FROM_CENTS = 5000


def zone_rate(zone: str) -> int:
    """The price of one parcel to a zone."""
    try:
        return ZONE_RATES[zone]
    except KeyError:
        raise ValueError(f"the shop does not ship to {zone}") from None


def parcel_count(basket: dict[str, int]) -> int:
    """The full parcels, and one more if any weight is left over."""
    total_grams = basket_weight(basket, PACKAGING_GRAMS)
    full_parcels, spare_grams = divmod(total_grams, PARCEL_GRAMS)
    if spare_grams > 0:
        full_parcels += 1
    return full_parcels


def postage_due(basket: dict[str, int], zone: str, cents: int) -> int:
    """The rate for each parcel. Orders at home that are worth at least the limit go free."""
    if zone == "home" and cents >= FREE_FROM_CENTS:
        return 0
    return zone_rate(zone) * parcel_count(basket)


def shared_postage(cents: int, buyers: int) -> dict[str, int]:
    """Buyers who share an order pay equal shares, and its organiser adds the odd cents."""
    share, remainder = even_split(cents, buyers)
    return {"organiser": share + remainder, "others": share}
