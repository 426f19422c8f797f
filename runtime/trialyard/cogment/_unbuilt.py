"""The parts of Cogment that trialyard lacks. Each is refused by name."""

from typing import NoReturn

from trialyard._base.errors import UsageError

DATASTORE = "trial datastore, which trialyard does not have. Collect samples with a datalog."

_ATTRIBUTES = {
    "DatastoreFields": DATASTORE,
    "datastore": DATASTORE,
}


def refuse(name: str, part: str) -> NoReturn:
    raise UsageError(f"{name} needs Cogment's {part}")


def refuse_attribute(name: str) -> NoReturn:
    # Python would drop the text of an AttributeError in `from cogment import Model`.
    if name in _ATTRIBUTES:
        refuse(f"cogment.{name}", _ATTRIBUTES[name])
    raise AttributeError(f"module 'trialyard.cogment' has no attribute {name!r}")
