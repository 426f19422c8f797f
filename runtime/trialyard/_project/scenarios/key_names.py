"""The names of keys: as people write them, and as browsers report them."""

import re

from trialyard._base.errors import suggest
from trialyard._config import scalars
from trialyard._config.nodes import Node

_NAMED = (
    *("Enter", "Escape", "Backspace", "Delete", "Insert", "Home", "End", "PageUp", "PageDown"),
    *("Shift", "ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"),
)
_KEYS = {name.lower(): name for name in _NAMED} | {
    "space": " ",
    "spacebar": " ",
    "plus": "+",
    "minus": "-",
    "comma": ",",
    "period": ".",
    "return": "Enter",
    "esc": "Escape",
    "del": "Delete",
}
for _way, _sign in {"left": "←", "right": "→", "up": "↑", "down": "↓"}.items():
    _KEYS |= dict.fromkeys([_way, f"{_way}arrow", _sign], f"Arrow{_way.title()}")


def key_named(written: str) -> str | None:
    """Return the `KeyboardEvent.key` that this names, with a letter in lower case."""
    if written == " ":
        return written
    word = written.strip().lower()
    if len(word) > 1:
        word = re.sub(r"^(key|digit)(?=.$)", "", re.sub(r"[\s_-]", "", word))
    return _KEYS.get(word, word if len(word) == 1 and word.isprintable() else None)


def combination(node: Node) -> str:
    """Read one key, or several that are held together, as in `up+space`."""
    written = scalars.text(node)
    keys = []
    for part in [written] if written.strip() == "+" else written.split("+"):
        if (key := key_named(part)) is None:
            hint = suggest(part.strip(), ["left", "right", "up", "down", "space", *_NAMED[:10]])
            advice = f"A key is a character or has a name. {hint}"
            raise scalars.Misfit(f"has the unknown key {scalars.quoted(part)}. {advice}")
        keys.append(key)
    return "+".join(dict.fromkeys(keys))
