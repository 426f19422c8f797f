"""The global random generators, which all the code in a process shares."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple


class GlobalGenerator(NamedTuple):
    """The functions of one library's global generator."""

    seed: Callable[[int], object]
    draw: Callable[[], float]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]


def global_generators() -> dict[str, GlobalGenerator]:
    """Return those of the libraries that have been imported, by module name."""
    found = {
        "random": GlobalGenerator(random.seed, random.random, random.getstate, random.setstate)
    }
    if numpy := sys.modules.get("numpy"):
        legacy = numpy.random
        found["numpy.random"] = GlobalGenerator(
            lambda seed: legacy.seed(seed % 2**32),
            legacy.random,
            legacy.get_state,
            legacy.set_state,
        )
    if torch := sys.modules.get("torch"):
        found["torch"] = GlobalGenerator(
            torch.manual_seed,
            lambda: float(torch.rand(())),
            torch.get_rng_state,
            torch.set_rng_state,
        )
    return found


def seed_global_generators(seed: int) -> None:
    for generator in global_generators().values():
        generator.seed(seed)


@contextmanager
def global_generators_restored() -> Iterator[None]:
    """Put each generator back as it was, when the block ends."""
    states = [(each, each.get_state()) for each in global_generators().values()]
    try:
        yield
    finally:
        for generator, state in states:
            generator.set_state(state)
