"""The JSON Schema of a message, in the form that `json_form.to_json` writes."""

from collections import Counter
from itertools import combinations
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from trialyard._spaces.sampling import is_repeated
from trialyard._spaces.space import VALUE

Schema = dict[str, Any]

_SCALARS: dict[int, Schema] = {
    FieldDescriptor.CPPTYPE_INT32: {"type": "integer", "minimum": -(2**31), "maximum": 2**31 - 1},
    FieldDescriptor.CPPTYPE_UINT32: {"type": "integer", "minimum": 0, "maximum": 2**32 - 1},
    FieldDescriptor.CPPTYPE_INT64: {"type": "integer"},
    FieldDescriptor.CPPTYPE_UINT64: {"type": "integer", "minimum": 0},
    FieldDescriptor.CPPTYPE_FLOAT: {"type": "number"},
    FieldDescriptor.CPPTYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.CPPTYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.CPPTYPE_STRING: {"type": "string"},
}
_OWN_FORMS: dict[str, Schema] = {
    VALUE.name: {},
    "google.protobuf.Value": {},
    "google.protobuf.Any": {"type": "object", "properties": {"@type": {"type": "string"}}},
    "google.protobuf.Struct": {"type": "object"},
    "google.protobuf.ListValue": {"type": "array"},
    "google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
    "google.protobuf.Duration": {"type": "string", "description": 'Seconds, as in "1.5s".'},
    "google.protobuf.FieldMask": {"type": "string"},
}


def message_schema(descriptor: Any, *, written: bool = False) -> Schema:
    """`written` also allows the rare forms of `to_json`: "NaN", and an enum's unnamed numbers."""
    return _Builder(descriptor, written).document(descriptor)


class _Builder:
    """A type that is used once is written in place. Any other goes under `$defs`."""

    def __init__(self, root: Any, written: bool) -> None:
        self._written = written
        self._definitions: dict[str, Schema] = {}
        self._uses: Counter[str] = Counter()
        pending = [root]
        for message in pending:
            self._uses[message.full_name] += 1
            if self._uses[message.full_name] == 1 and message.full_name not in _OWN_FORMS:
                pending += [field.message_type for field in message.fields if field.message_type]

    def document(self, root: Any) -> Schema:
        schema = self._own_form(root)
        if schema is None:
            schema = self._fields(root)
        return {**schema, "$defs": self._definitions} if self._definitions else schema

    def _own_form(self, message: Any) -> Schema | None:
        if message.file.name == "google/protobuf/wrappers.proto":
            return self._single(message.fields[0])
        form = _OWN_FORMS.get(message.full_name)
        return None if form is None else dict(form)

    def _message(self, message: Any) -> Schema:
        name = message.full_name
        if (form := self._own_form(message)) is not None:
            return form
        if self._uses[name] == 1:
            return self._fields(message)
        if name not in self._definitions:
            self._definitions[name] = {}  # its fields may refer to it
            self._definitions[name] = self._fields(message)
        return {"$ref": f"#/$defs/{name}"}

    def _fields(self, message: Any) -> Schema:
        schema: Schema = {
            "title": message.full_name,
            "type": "object",
            "properties": {field.name: self._field(field) for field in message.fields},
            "additionalProperties": False,
        }
        if required := [field.name for field in message.fields if _is_required(field)]:
            schema["required"] = required
        oneofs = [[field.name for field in oneof.fields] for oneof in message.oneofs]
        if clashes := [pair for names in oneofs for pair in combinations(names, 2)]:
            schema["not"] = {"anyOf": [{"required": list(pair)} for pair in clashes]}
            schema["description"] = " ".join(
                f"Give at most one of: {', '.join(names)}." for names in oneofs if names[1:]
            )
        return schema

    def _field(self, field: Any) -> Schema:
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = (field.message_type.fields_by_name[name] for name in ("key", "value"))
            schema: Schema = {"type": "object", "additionalProperties": self._single(value)}
            if key.cpp_type != FieldDescriptor.CPPTYPE_STRING:
                is_flag = key.cpp_type == FieldDescriptor.CPPTYPE_BOOL
                schema["propertyNames"] = {"pattern": "^(true|false)$" if is_flag else "^-?[0-9]+$"}
            return schema
        single = self._single(field)
        return {"type": "array", "items": single} if is_repeated(field) else single

    def _single(self, field: Any) -> Schema:
        if field.message_type:
            return self._message(field.message_type)
        if field.enum_type:
            names = {"type": "string", "enum": [value.name for value in field.enum_type.values]}
            return {"anyOf": [names, {"type": "integer"}]} if self._written else names
        if field.type == FieldDescriptor.TYPE_BYTES:
            return {"type": "string", "contentEncoding": "base64"}
        schema = dict(_SCALARS[field.cpp_type])
        if self._written and schema["type"] == "number":
            return {"anyOf": [schema, {"enum": ["NaN", "Infinity", "-Infinity"]}]}
        return schema


def _is_required(field: Any) -> bool:
    if hasattr(field, "is_required"):  # protobuf 7 has no `label`, and 4 has only that
        return bool(field.is_required)
    return bool(field.label == FieldDescriptor.LABEL_REQUIRED)
