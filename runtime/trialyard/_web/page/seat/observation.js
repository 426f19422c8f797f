// A seat's observation, with what its schema says of each field.

import { described, optionNotes } from "../shared/descriptions.js";
import { own } from "../shared/json.js";
import { resolve } from "../shared/schemas.js";
import { isEmpty, view } from "../shared/values.js";

export function observation(value, form) {
  const schema = resolve(form, form);
  const noteOn = (key) => {
    if (isEmpty(value[key])) return null;
    const field = resolve(own(schema.properties, key), form);
    const item = field.items ? resolve(field.items, form) : field;
    const parts = Object.entries(item.properties ?? {});
    return [
      described(own(field.notes, value[key]), field.description),
      optionNotes(parts.map(([name, part]) => [name.replaceAll("_", " "), part.description])),
    ];
  };
  return [described(schema.description), view(value, noteOn)];
}
