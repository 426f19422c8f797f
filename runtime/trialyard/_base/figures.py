"""Numbers as people read them."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float) -> str:
    return f"{value:z,.3f}" if 1e-3 <= abs(value) < 1e9 or abs(value) < 1e-12 else f"{value:.3e}"
