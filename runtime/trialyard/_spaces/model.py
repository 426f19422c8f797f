"""The model of a space: a tree of `ValueType`s, which every view reads.

`descriptors` builds it from a protobuf message type, and `shapes` from a JSON Schema. Models are
cached and shared, so only those two change one. A type may contain itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

Schema = dict[str, Any]
"""A JSON Schema."""

Choices = Mapping[str, Sequence[Any]]
"""The legal values on one turn, by the path of their field, as in `move.cell`."""

WHOLE_ACTION = ""
"""The path of choices for the action as a whole, such as the numbers of a discrete space."""

CUSTOM = "Custom"
"""The kind of a `GymSpec` whose argument "space" is of a class that Gymnasium does not ship."""

TypeKind = Literal[
    "any", "null", "boolean", "integer", "number", "string", "array", "object",  # as in JSON Schema
    "bytes", "enum", "map",  # only in protos
]  # fmt: skip

_JSON_KINDS: dict[TypeKind, TypeKind] = {"bytes": "string", "enum": "string", "map": "object"}
_PLACEHOLDERS = ("UNSPECIFIED", "UNKNOWN")


class EnumValue(NamedTuple):
    """One of the values that a type lists."""

    value: Any
    """As JSON has it. For a protobuf enum, that is its name."""
    number: int = 0
    description: str = ""


class Oneof(NamedTuple):
    """Fields of which at most one is set. Protobuf gives an `optional` field one of its own."""

    name: str
    fields: tuple[str, ...]
    description: str = ""


class Condition(NamedTuple):
    """That another field is given, or has one of some values. With no field, it always holds."""

    field: str = ""
    values: tuple[str, ...] = ()


class ArraySpec(NamedTuple):
    """A NumPy array or scalar. A bound is one number for all cells, or nested lists."""

    dtype: str
    shape: tuple[int, ...]
    low: Any
    high: Any


class GymSpec(NamedTuple):
    """What it takes, beside the rest of its `ValueType`, to rebuild a Gymnasium space."""

    kind: str
    """The name of its class."""
    parts: Mapping[Any, "ValueType"]
    """The spaces inside it: by key, by index, or as "feature", "node" and "edge"."""
    arguments: Mapping[str, Any]
    """Further arguments of its constructor, such as `charset`."""


@dataclass(eq=False, slots=True)
class Field:
    """One field of a message, or one property of a JSON object."""

    name: str
    type: "ValueType"
    description: str = ""
    default: Any = None
    """The value that a JSON Schema suggests."""
    json_name: str = ""
    has_presence: bool = False
    """Whether a message tells "not set" from the default value."""
    oneof: Oneof | None = None
    required_when: tuple[Condition, ...] = ()
    """If any of these holds, an action must give it, and not as an empty text or list."""

    @property
    def rivals(self) -> tuple[str, ...]:
        """The other fields of its oneof."""
        return tuple(name for name in self.oneof.fields if name != self.name) if self.oneof else ()

    @property
    def summary(self) -> str:
        """Its description, and that of a oneof in which it is alone."""
        alone_in = self.oneof.description if self.oneof and not self.rivals else ""
        return paragraphs(self.description, alone_in)


@dataclass(eq=False, slots=True, repr=False)
class ValueType:
    """The type of a whole observation, action or config, or of one part of it."""

    kind: TypeKind
    name: str = ""
    """The full name of a protobuf message, enum or map entry."""
    description: str = ""
    default: Any = None
    """What an unset protobuf scalar reads as."""

    # Numbers
    dtype: str = ""
    """NumPy's name for a protobuf number's type."""
    minimum: Any = None
    maximum: Any = None
    above: Any = None
    below: Any = None
    array: ArraySpec | None = None

    # Listed values
    values: tuple[EnumValue, ...] = ()
    is_constant: bool = False
    """Its one value is fixed, so there is nothing to choose."""
    names: Mapping[int, str] = field(default_factory=dict)
    """The names of a protobuf enum's numbers."""

    # Text, lists and maps
    min_length: int | None = None
    max_length: int | None = None
    first_items: tuple["ValueType", ...] = ()
    item: "ValueType | None" = None
    """Of a list's other items, a map's values, or an object's unnamed properties."""
    key: "ValueType | None" = None

    # Objects
    has_fields: bool = False
    """True also for a message with no fields, but not for an object of unknown content."""
    fields: dict[str, Field] = field(default_factory=dict)
    spellings: dict[str, Field] = field(default_factory=dict)
    """A message's fields, by their own names and by their camelCase names."""
    required: tuple[str, ...] = ()
    oneofs: tuple[Oneof, ...] = ()
    bad_rules: tuple[tuple[str, str], ...] = ()
    """Each field whose comment has a rule that cannot be applied, with the reason."""
    is_open: bool = False
    """Its schema says outright that it takes other properties."""

    alternatives: tuple["ValueType", ...] = ()
    """The types of which a value must fit one."""
    json_type: "ValueType | None" = None
    """What stands in JSON for one of protobuf's own messages, such as text for a `Timestamp`."""
    is_wrapper: bool = False
    """Whether it is a message such as `Int32Value`, which JSON writes as its only field."""
    gym: GymSpec | None = None
    schema: Schema | None = None
    """The JSON Schema that it was read from, if any."""
    document: Schema | None = None
    """The whole schema, in which the references of `schema` are looked up."""
    is_narrowed: bool = False
    """Whether a turn's choices have restricted it."""

    @property
    def in_json(self) -> "ValueType":
        return self.json_type or self

    @property
    def json_kind(self) -> TypeKind:
        """Its kind as JSON Schema calls it."""
        return _JSON_KINDS.get(self.kind, self.kind)

    @property
    def is_repeated(self) -> bool:
        return self.kind in ("array", "map")

    @property
    def element(self) -> "ValueType":
        """The type of the items of a list or a map. Any other type is its own element."""
        return (self.item or ANY) if self.is_repeated else self

    @property
    def playable_values(self) -> tuple[EnumValue, ...]:
        """The values to offer a player: all but a first one that means "not set"."""
        if self.is_constant:
            return ()
        skips_first = self.values[1:] and is_placeholder(self.values[0].value)
        return self.values[1:] if skips_first and not self.is_narrowed else self.values

    def item_at(self, index: int) -> "ValueType":
        return self.first_items[index] if index < len(self.first_items) else self.item or ANY

    def type_of(self, name: str) -> "ValueType":
        """The type of an object's property, whether or not it is one of its fields."""
        return self.fields[name].type if name in self.fields else self.item or ANY

    def at(self, path: str) -> "ValueType | None":
        """The type that a path of choices names. Such a path gives a list's items no index."""
        model = self
        for name in path.split("."):
            if name not in model.fields:
                return None
            model = model.fields[name].type
            model = model.element if model.kind == "array" else model
        return model


ANY = ValueType("any", schema={}, document={})


def is_placeholder(value: Any) -> bool:
    """Whether an enum's value has a name that by convention means "not set"."""
    return str(value).endswith(_PLACEHOLDERS)


def paragraphs(*texts: str) -> str:
    """Join descriptions, leaving out those that are empty or repeated."""
    return "\n\n".join(dict.fromkeys(filter(None, texts)))


@lru_cache(256)
def has_custom_part(model: ValueType) -> bool:
    """Whether any part is of a kind of space that Gymnasium does not ship."""
    gym = model.gym
    return gym is None or gym.kind == CUSTOM or any(map(has_custom_part, gym.parts.values()))
