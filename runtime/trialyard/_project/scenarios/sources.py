"""The parser of a scenario's `sources`."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from trialyard._base.errors import UsageError
from trialyard._base.extras import require
from trialyard._config import scalars
from trialyard._config.nodes import Node, setting_keys
from trialyard._config.problems import ProblemList, snake_case
from trialyard._core.cast import cast_of
from trialyard._core.spec import ActorSpec, SourceKind, SourceSpec, Teams, teams_by_actor
from trialyard._project.implementations import read_target
from trialyard._project.imports import import_object

_KINDS: dict[SourceKind, tuple[str, ...]] = {
    "rss": ("rss", "atom", "feed", "url"),
    "file": ("file", "path", "jsonl", "events"),
    "run": ("run", "call", "callable", "function"),
}
_HARMLESS = {
    "every": ("every", "interval"),
    "start": ("start", "start_index"),
    "to": ("to", "actors"),
}
_SPELLINGS = {
    "name": ("name", "id"),
    "type": ("type", "kind"),
    "origin": tuple(key for keys in _KINDS.values() for key in keys),
    **_HARMLESS,
}
_KEYS = [key for keys in _SPELLINGS.values() for key in keys]
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words}

_UNITS = {
    **dict.fromkeys(("", "s", "sec", "second"), 1.0),
    **dict.fromkeys(("m", "min", "minute"), 60.0),
    **dict.fromkeys(("h", "hour"), 3600.0),
    "ms": 0.001,
}
_URL = re.compile(r"""https?://[^\s"']*[^\s"',}\]]""", re.IGNORECASE)
_SHORTEST_INTERVAL = 0.001


def read_sources(
    node: Node, actors: Sequence[ActorSpec], teams: Teams, root: Path, report: ProblemList
) -> tuple[SourceSpec, ...]:
    seats = tuple((each.name, each.actor_class) for each in actors)
    targets = cast_of("", seats, teams_by_actor([name for name, _ in seats], teams)).targets
    sources: dict[str, SourceSpec] = {}
    for entry in report.items(node, "sources"):
        if source := _source(entry, targets, root, report):
            if source.name in sources:
                report.add(entry.where, f'two sources are named "{source.name}". Rename one.')
            sources[source.name] = source
    return tuple(sources.values())


def _source(
    node: Node, targets: Collection[str], root: Path, report: ProblemList
) -> SourceSpec | None:
    entry = report.section(node, "sources[]", _KEYS)
    key = {meaning: _key_for(meaning, entry, report) for meaning in _SPELLINGS}
    written = entry[key["origin"]]
    if not written.given:
        report.add(node.where, 'a source needs "rss: URL", "file: PATH" or "run: MODULE:FUNCTION".')
        return None
    kind = _KIND_OF[key["origin"]]
    stated = report.get(entry, key["type"], scalars.name, "").lower() or kind
    if stated not in _KIND_OF:
        report.unknown(entry[key["type"]].where, "type of source", stated, _KINDS)
    elif _KIND_OF[stated] != kind:
        needed = _KIND_OF[stated]
        report.add(written.where, f'a source of the type "{stated}" needs "{needed}" here.')
    reader = {"rss": _url, "file": scalars.name, "run": read_target}[kind]
    address = report.read(written, key["origin"], reader, "")
    if kind == "file" and not address:
        report.add(written.where, f'"{key["origin"]}" is empty. Give a JSON Lines file.')
    seconds, ticks = report.get(entry, key["every"], _interval, (0.0, 0))
    if kind != "file" and ticks:
        report.add(entry[key["every"]].where, "only a file can be played by ticks. Give seconds.")
    if kind != "file" and entry[key["start"]].given:
        report.add(entry[key["start"]].where, f'only a file has a "{key["start"]}". Remove it.')
    to = report.names(entry[key["to"]], key["to"])
    for target in to.keys() - targets:
        known = [each for each in targets if "." not in each or each.endswith(".*")]
        report.unknown(to[target].where, "actor", target, known)
    if entry[key["to"]].value == []:
        report.add(entry[key["to"]].where, f'"{key["to"]}" is empty. Leave it out to reach all.')
    return SourceSpec(
        name=report.get(entry, key["name"], scalars.name, "") or _name_of(kind, address),
        kind=kind,
        origin=without_credentials(address) if kind == "rss" else address,
        every=seconds,
        every_ticks=ticks,
        start=report.get(entry, key["start"], scalars.count, 0),
        to=tuple(to),
        address=address,
        root=str(root),
        where=written.where,
    )


def _key_for(meaning: str, entry: Node, report: ProblemList) -> str:
    """Return the spelling of a key that the latest layer used."""
    written = [key for key in entry.value if key in _SPELLINGS[meaning]]
    own = [key for key in written if key not in entry.inherited]
    if len(own) > 1:
        report.add(entry[own[1]].where, f'a source has "{own[0]}" or "{own[1]}", not both.')
    return written[-1] if written else meaning


def _name_of(kind: SourceKind, address: str) -> str:
    if kind == "rss":
        return urlsplit(address).hostname or kind
    return Path(address).stem if kind == "file" else address.rpartition(":")[2]


def _url(node: Node) -> str:
    url = scalars.name(node)
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    # The text is not repeated, since it may hold a password.
    raise scalars.Misfit("must be a URL, as in https://example.org/news.xml.")


def without_credentials(url: str) -> str:
    """Return a URL without its login and its query, either of which may hold a key."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host, query=parts.query and "...", fragment="").geturl()


def fit_to_record(path: str, value: Any) -> Any:
    """Return the value of a setting, without the credentials of any source's URL in it."""
    if not path.removeprefix("trial_params.").startswith("sources"):
        return value
    if isinstance(value, dict):
        return {key: fit_to_record(path, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [fit_to_record(path, item) for item in value]
    if isinstance(value, str):
        return _URL.sub(lambda url: without_credentials(url[0]), value)
    return value


def _interval(node: Node) -> tuple[float, int]:
    """Parse an interval as seconds and ticks, of which one is 0."""
    written = "" if isinstance(node.value, dict | list) else scalars.name(node).lower()
    if parts := re.fullmatch(r"([0-9.]{1,20}(?:e-?[0-9])?|(?=[a-z])) ?(ms|[a-z]*?)s?", written):
        with suppress(ValueError, KeyError):
            amount = float(parts[1] or 1)
            if parts[2] == "tick" and amount >= 1 and amount.is_integer():
                return 0.0, int(amount)
            if (seconds := amount * _UNITS[parts[2]]) >= _SHORTEST_INTERVAL:
                return seconds, 0
    raise scalars.expected('seconds above 0, or a span such as "5 min" or "3 ticks"', node)


def function_of(source: SourceSpec) -> Any:
    """Import a source's function. Raises `UsageError`."""
    function = import_object(Path(source.root), source.address)
    if not callable(function):
        raise UsageError(f'"{source.address}" is not a function. Write `async def NAME():`.')
    return function


def report_unusable(sources: Iterable[SourceSpec], report: ProblemList) -> None:
    """Report sources whose code is missing. A missing feed or file may yet turn up."""
    for source in sources:
        try:
            if source.kind == "run":
                function_of(source)
            elif source.kind == "rss":
                require("web", "httpx", "feedparser")
        except UsageError as error:
            report.add(source.where, f'source "{source.name}": {error}')


def refuse_remote_changes(settings: Iterable[tuple[str, Any]]) -> None:
    """Refuse settings by which a remote caller would choose what is run or read."""
    harmless = {key for keys in _HARMLESS.values() for key in keys}
    for path, value in settings:
        first, *rest = setting_keys(path)
        switches_off = not rest and isinstance(value, str | list) and value in ("[]", [])
        is_harmless = len(rest) == 2 and snake_case(rest[1]) in harmless
        if first == "sources" and not (switches_off or is_harmless):
            raise UsageError(
                f"{scalars.quoted(path)} cannot be set from afar: only the project names a "
                "source's code, file or URL. You may set sources.NAME.start, .every and .to."
            )
