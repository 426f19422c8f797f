"""A model as JSON, from which the web page builds a form.

It uses JSON Schema's keywords, and adds what a schema cannot say plainly: `oneofs`, `notes`
with the description of each listed value, and a field's `requiredWhen`: a list of other fields,
each with the `values` that call for it, or with none if any does. `whenUnset` is the choice that a
message cannot tell from none. Objects and lists are kept under `$defs`, since they may contain
themselves.
"""

from trialyard._spaces.json_schemas import exact_bounds
from trialyard._spaces.model import Field, Schema, ValueType, paragraphs
from trialyard._spaces.text_form import legend


def web_form(model: ValueType) -> Schema:
    """`{}` if nothing is known of the value."""
    writer = _FormWriter()
    form = writer.control(model)
    return {**form, "$defs": writer.definitions} if writer.definitions else form


class _FormWriter:
    """Writes the form of one model."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._keys: dict[ValueType, str] = {}

    def control(self, model: ValueType) -> Schema:
        model = _shown(model)
        if not (model.has_fields or model.kind == "array"):
            return self._written_out(model)
        if model not in self._keys:
            key = self._keys[model] = str(len(self._keys))
            self.definitions[key] = self._written_out(model)
        return {"$ref": f"#/$defs/{self._keys[model]}"}

    def _written_out(self, model: ValueType) -> Schema:
        length = "Items" if model.kind == "array" else "Length"
        notes = {each.value: each.description for each in model.values if each.description}
        is_text = any(each.json_kind in ("string", "any") for each in model.alternatives)
        form = {
            "type": None if model.kind == "any" else model.json_kind,
            "description": _description(model) or None,
            "default": model.schema.get("default") if model.schema else None,
            **exact_bounds(model),
            f"min{length}": model.min_length,
            f"max{length}": model.max_length,
            "enum": [each.value for each in model.values] or None,
            "notes": notes or None,
            "onlyJson": True if model.alternatives and not is_text else None,
        }
        if model.kind == "array":
            form["items"] = self.control(model.element)
            form["prefixItems"] = list(map(self.control, model.first_items)) or None
        if model.has_fields:
            form["properties"] = {name: self._field(each) for name, each in model.fields.items()}
            form["required"] = list(model.required)
            form["oneofs"] = [
                {"fields": list(each.fields), "description": each.description}
                for each in model.oneofs
                if each.fields[1:]
            ]
        return {key: value for key, value in form.items() if value is not None}

    def _field(self, field: Field) -> Schema:
        control = self.control(field.type)
        if text := paragraphs(field.summary, _description(_shown(field.type))):
            control["description"] = text
        if field.default is not None:
            control["default"] = field.default
        if not field.has_presence and field.type.kind in ("enum", "boolean"):
            unset = field.type.names.get(field.type.default, field.type.default)
            control |= {} if unset is None else {"whenUnset": unset}
        if conditions := [each for each in field.required_when if each.field]:
            control["requiredWhen"] = [
                {"field": c.field, "values": [*c.values]} for c in conditions
            ]
        return control


def _description(model: ValueType) -> str:
    """A map is typed as JSON, so the fields of its values have no controls to describe them."""
    return legend(model) if model.kind == "map" else model.description


def _shown(model: ValueType) -> ValueType:
    """The type to show a control for. "This or null" is shown as "this", which may be left out."""
    model = model.in_json
    others = [each for each in model.alternatives if each.kind != "null"]
    return others[0] if len(others) == 1 else model
