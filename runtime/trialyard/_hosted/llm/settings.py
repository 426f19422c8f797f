"""Parses the settings of an `llm:MODEL` implementation in a project."""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from trialyard._base.errors import UsageError
from trialyard._base.secrets.arguments import masked
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList, snake_case
from trialyard._spaces.json_form import to_json
from trialyard._spaces.written import read_plain

URL_ADVICE = "must be an http or https URL, such as http://127.0.0.1:8080/v1."
ANSWERS = ("json", "text", "tools")


@dataclass(frozen=True, slots=True)
class Price:
    """What a million tokens cost."""

    prompt: float
    completion: float

    def of(self, tokens: Mapping[str, int]) -> float:
        return (tokens["prompt"] * self.prompt + tokens["completion"] * self.completion) / 1e6


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelSettings:
    """The settings of one `llm:MODEL` implementation."""

    model: str
    base_url: str = field(default="", repr=False)
    """Left out of the repr, since it may hold credentials."""
    api_key_env: str = "OPENAI_API_KEY"
    prompt: str = ""
    answer: str = ""
    """One of `ANSWERS`. Empty leaves it to the environment."""
    pictures: bool = False
    token_ids: bool = False
    on_failure: str = "fallback"
    history: int = 20
    retries: int = 2
    concurrency: int = 4
    timeout: float = 120.0
    structured: bool = True
    price: Price | None = None
    body: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of each request."""


def recorded(settings: ModelSettings) -> dict[str, Any]:
    """The settings as a record has them: without the address, and with secrets masked."""
    own = {key: getattr(settings, key) for key in _OWN if key not in ("base_url", "api_key_env")}
    extra = dict(settings.body)
    sent = {key: extra.pop(key) for key in _SENT if key in extra}
    price = settings.price and asdict(settings.price)
    return {"model": settings.model, **own, **sent, "price": price, "extra_body": masked(extra)}


def is_model(name: str | None) -> bool:
    return (name or "").lower().startswith("llm:")


def model_in(target: str) -> str:
    if model := target.partition(":")[2].strip():
        return model
    raise UsageError('"llm:" names no model. Write llm:MODEL, with the name that its server uses.')


def is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        is_whole = bool(parts.hostname) and parts.port != 0 and not re.search(r"\s", text)
    except ValueError:
        return False
    return is_whole and text.isprintable() and parts.scheme in ("http", "https")


# The next two parsers never quote the value, which may be a secret in the wrong place.


def _url(node: Node) -> str:
    if not (isinstance(node.value, str) and is_url(node.value.strip())):
        raise scalars.Misfit(URL_ADVICE)
    return node.value.strip()


def _variable(node: Node) -> str:
    if not (isinstance(node.value, str) and re.fullmatch(r"[A-Za-z_]\w*", node.value, re.ASCII)):
        raise scalars.Misfit("must be the name of an environment variable, not the key itself.")
    return node.value


def _positive(node: Node) -> int:
    if not (count := scalars.count(node)):
        raise scalars.expected("1 or more", node)
    return count


def _not_negative(node: Node) -> float:
    if not 0 <= (number := scalars.number(node)) < float("inf"):
        raise scalars.expected("a number from 0 up", node)
    return number


def _one_of(words: tuple[str, ...], node: Node) -> str:
    if (word := scalars.name(node).lower()) not in words:
        raise scalars.expected(" or ".join(map(scalars.quoted, words)), node)
    return word


_OWN: dict[str, Callable[[Node], Any]] = {
    "base_url": _url,
    "api_key_env": _variable,
    "prompt": scalars.text,
    "answer": partial(_one_of, ANSWERS),
    "pictures": scalars.boolean,
    "token_ids": scalars.boolean,
    "on_failure": partial(_one_of, ("fallback", "fail")),
    "history": scalars.count,
    "retries": scalars.count,
    "concurrency": _positive,
    "timeout": scalars.seconds,
    "structured": scalars.boolean,
}
_SENT = {
    "temperature": _not_negative,
    "top_p": _not_negative,
    "max_tokens": _positive,
    "max_completion_tokens": _positive,
    "seed": scalars.integer,
}
_SYNONYMS = {
    "prompt": "system_prompt",
    "history": "history_length",
    "retries": "max_retries",
    "concurrency": "max_concurrency",
}
KEYS = (*_OWN, *_SENT, "price", "extra_body", *_SYNONYMS.values(), "api_key")


def usual_name(written: str) -> str:
    """The name of a setting that may be written in camelCase, or as its synonym."""
    key = snake_case(written)
    return next((usual for usual, other in _SYNONYMS.items() if other == key), key)


def _price(node: Node, report: ProblemList) -> Price | None:
    if not isinstance(node.value, dict):
        report.add_about(node, "price", "must be {prompt: P, completion: C}, for a million tokens.")
        return None
    kinds = ("prompt", "completion")
    price = report.section(node, "price", kinds)
    given = {kind: report.require(price, kind, '"price"') for kind in kinds}
    return Price(*(report.read(given[kind], kind, _not_negative, 0.0) for kind in kinds))


def read_settings(entry: Node, report: ProblemList) -> ModelSettings:
    if entry["api_key"].given:
        report.add(
            entry["api_key"].where,
            "a key does not belong in this file. Put it in OPENAI_API_KEY, or in a variable that "
            '"api_key_env" names.',
        )
    try:
        model = model_in(str(entry["run"].value))
    except UsageError as error:
        model = ""
        report.add(entry["run"].where, str(error))
    return with_values(ModelSettings(model=model), read_values(entry, report))


def read_values(entry: Node, report: ProblemList) -> dict[str, Any]:
    """The settings that are written, as plain data under their usual names."""
    values: dict[str, Any] = {}
    for key, reader in (_OWN | _SENT).items():
        written = [each for each in (key, _SYNONYMS.get(key)) if each and entry[each].given]
        if written[1:]:
            report.add(
                entry[written[1]].where, f'write "{written[0]}" or "{written[1]}", not both.'
            )
        if written and (value := report.get(entry, written[0], reader, None)) is not None:
            values[key] = value
    if entry["price"].given and (price := _price(entry["price"], report)):
        values["price"] = asdict(price)
    if extra := report.entries(entry["extra_body"], "extra_body"):
        node = Node(extra, entry["extra_body"].where)
        values["extra_body"] = to_json(read_plain(node, "extra_body", report))
    return values


def unset_values(entry: Node) -> dict[str, None]:
    """The settings that are written as null, under their usual names."""
    nulls = {key for key, node in entry.value.items() if not node.given}
    return {key: None for key in _OWN | _SENT if nulls & {key, _SYNONYMS.get(key)}}


def with_values(settings: ModelSettings, values: Mapping[str, Any]) -> ModelSettings:
    """The settings with what `read_values` gave, or the default for None. `body` is replaced."""
    usual = ModelSettings(model="")
    own = {
        key: getattr(usual, key) if values[key] is None else values[key]
        for key in _OWN
        if key in values
    }
    if "price" in values:
        own["price"] = Price(**values["price"])
    body = values.get("extra_body", {}) | {key: values[key] for key in _SENT if key in values}
    return replace(settings, body=body, **own)
