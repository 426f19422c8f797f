"""What the shop sells."""

from .money import percent_share

PRICES = {"kettle": 2500, "mug": 650, "tea": 425}
GRAMS = {"kettle": 1200, "mug": 350, "tea": 100}
TAX_FREE = {"tea"}


def unit_price(item: str) -> int:
    """The price of one item before tax."""
    try:
        return PRICES[item]
    except KeyError:
        raise ValueError(f"the shop does not sell {item}") from None


def line_amounts(item: str, quantity: int, percent: int) -> tuple[int, int]:
    """Prices several of an item, with that percentage as tax unless it is tax free."""
    cents = unit_price(item) * quantity
    tax = 0
    if item not in TAX_FREE:
        tax = percent_share(cents, percent)
    return cents, tax


def basket_weight(basket: dict[str, int], packaging: int) -> int:
    """The grams of all the goods and their packaging."""
    total_grams = packaging
    for item, quantity in basket.items():
        total_grams += GRAMS[item] * quantity
    return total_grams
