"""Seeds: a trial's own, and those derived from it for its actors."""

import hashlib
import operator
import secrets
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.limits import MAX_SEED


def checked_seed(seed: Any) -> int:
    """Return the seed as a plain integer, or a random one for None."""
    if seed is None:
        return secrets.randbits(31)  # leaves room for S + i within NumPy's legacy 32 bits
    if not hasattr(seed, "__index__") or not 0 <= seed <= MAX_SEED:
        raise UsageError(f"A seed is a whole number from 0 to {MAX_SEED}, not {seed!r}.")
    return operator.index(seed)


def actor_seed(trial_seed: int, actor_name: str, sample: int = 0) -> int:
    """Derive an actor's seed, of the 32 bits that every random library accepts.

    Changing this would change the results of seeded trials.
    """
    play = f"{trial_seed}.{sample}" if sample else trial_seed
    digest = hashlib.blake2b(f"{play}/{actor_name}".encode(), digest_size=4).digest()
    return int.from_bytes(digest, "big")
