"""Secrets in a trial's parameters: `***` is replaced by the project's value, or else refused."""

from collections.abc import Container
from dataclasses import replace

from google.protobuf.message import Message

from trialyard._base.secrets.arguments import is_blank, is_masked, is_secret, spelling
from trialyard._base.secrets.logins import without_logins
from trialyard._base.secrets.values import MASK, keep_argument_secret
from trialyard._config import scalars
from trialyard._config.nodes import Node, from_python, merge
from trialyard._config.problems import ProblemList
from trialyard._core.spec import coach_name
from trialyard._project.implementations import Listing, ParticipantKind, listed_for
from trialyard._project.overrides import Overrides, placements_by_seat
from trialyard._project.scenarios.coaches import as_mapping, with_coach
from trialyard._project.scenarios.layers import actor_name
from trialyard._project.targets import Targets
from trialyard._spaces.written import written_form

HOLDERS = ("args", "config")
"""The keys of a seat under which secrets are looked for."""


class SecretFiller:
    """Fills in the masked secrets of one trial, and has errors and logs hide all its secrets."""

    def __init__(
        self, listing: Listing, scenario: Node, overrides: Overrides, report: ProblemList
    ) -> None:
        """`scenario` is as the project has it today, and is empty if it has none of that name."""
        self._listing = listing
        self._scenario = scenario
        self._overrides = overrides
        self._report = report

    def environment(self, seat: Node) -> Node:
        own, is_placed = self._scenario["environment"], bool(self._overrides.environment)
        return self._seat("environment", "environment", seat, own, is_placed)

    def params(self, params: Node) -> Node:
        if not isinstance(params.value, dict):
            return params
        seats = {"environment": self.environment(params["environment"])}
        if isinstance(params["actors"].value, list):
            written = ProblemList().items(self._scenario["actors"], "actors")
            own = {actor_name(each): each for each in written}
            chosen, targets = self._overrides, Targets.of_params(params)
            placed = {*placements_by_seat(chosen.actors, targets)}
            placed.update(map(coach_name, placements_by_seat(chosen.coaches, targets)))
            actors = [self._actor(each, own, placed) for each in params["actors"].value]
            seats["actors"] = replace(params["actors"], value=actors)
        return _with_entries(params, seats)

    def _actor(self, seat: Node, written: dict[str, Node], placed: Container[str]) -> Node:
        name = actor_name(seat)
        own, is_placed = written.get(name, Node(None, "")), name in placed
        seat = self._seat("actor", f"actors.{name}", seat, own, is_placed)
        name, own = coach_name(name), as_mapping(own["coach"])
        return with_coach(
            seat, lambda coach: self._seat("actor", f"actors.{name}", coach, own, name in placed)
        )

    def _seat(
        self, kind: ParticipantKind, path: str, seat: Node, own: Node, is_placed: bool
    ) -> Node:
        """`own` is the seat in today's scenario. `is_placed` if the caller chose its player."""
        if not isinstance(seat.value, dict):
            return seat
        name, known = _implementation(seat), self._listing[kind]
        listed = listed_for(self._listing, kind, seat)
        # A record is not trusted: an implementation that only it names gets no scenario's secret.
        sources = [own] if is_placed or listed or name == _implementation(own) else []
        sources += [e.entry for e in known.values() if e is listed or (name and e.target == name)]
        entries = {}
        for key in HOLDERS:
            given = listed.entry[key] if listed else seat[key]
            if listed and seat[key].given:
                given = merge(given, seat[key])
            filled = self._filled(given, [each[key] for each in sources], f"{path}.{key}", False)
            if filled is not given:
                entries[key] = filled
        return _with_entries(seat, entries)

    def _filled(self, node: Node, sources: list[Node], path: str, secret: bool) -> Node:
        """The node itself, unless a mask in it has been replaced."""
        value = _opened(node).value
        if isinstance(value, dict) and any(is_masked(key, False) for key in value):
            value = self._with_real_keys(value, sources, path)
            node = replace(node, value=value)
        if isinstance(value, dict | list):
            before = value if isinstance(value, dict) else dict(enumerate(value))
            after = {
                key: self._filled(
                    item,
                    [_entry(each, key) for each in sources],
                    f"{path}.{key}",
                    secret or is_secret(key),
                )
                for key, item in before.items()
            }
            if all(after[key] is before[key] for key in before):
                return node
            return replace(node, value=after if isinstance(value, dict) else [*after.values()])
        if is_masked(value, secret):
            node = next((each for each in sources if _stands_for(value, each, secret)), node)
            if is_masked(node.value, secret):
                self._report.add(node.where, _missing(path))
        if secret and not is_blank(node.value):
            node = _as_written(node)
            keep_argument_secret(node.value)
        return node

    def _with_real_keys(
        self, entries: dict[str, Node], sources: list[Node], path: str
    ) -> dict[str, Node]:
        """The entries, with the login back in each key that is a URL."""
        real = {}
        for key, item in entries.items():
            if not is_masked(key, False):
                real[key] = item
            elif not _keys_behind(key, entries):  # or else the caller has given the entry again
                found = next(filter(None, (_keys_behind(key, each.value) for each in sources)), [])
                if len(found) == 1:
                    real[found[0]] = item
                else:
                    self._report.add(item.where, _missing(path))
        return real


def _as_written(secret: Node) -> Node:
    """Text for a secret that a number would change, such as 0042. The mask would hide the loss."""
    is_changed = secret.unquoted is not None and secret.unquoted != str(secret.value)
    return replace(secret, value=secret.unquoted) if is_changed else secret


def _keys_behind(mask: str, entries: object) -> list[str]:
    keys = entries if isinstance(entries, dict) else ()
    return [key for key in keys if key != mask and without_logins(key) == mask]


def _opened(node: Node) -> Node:
    is_message = isinstance(node.value, Message)
    return from_python(written_form(node.value), node.where) if is_message else node


def _with_entries(node: Node, entries: dict[str, Node]) -> Node:
    given = {key: each for key, each in entries.items() if each.given}
    return replace(node, value=node.value | given) if given else node


def _implementation(seat: Node) -> str:
    return ProblemList().get(seat, "implementation", scalars.name, "")


def _entry(node: Node, key: str | int) -> Node:
    """The item of a list, or the entry of a mapping in any spelling."""
    if isinstance(key, int):
        found = node.value[key : key + 1] if isinstance(node.value, list) else []
    elif node[key].given or not isinstance(node.value, dict):
        found = [node[key]]
    else:
        found = [each for name, each in node.value.items() if spelling(name) == spelling(key)]
    return found[0] if found else Node(None, node.where)


def _stands_for(mask: object, source: Node, secret: bool) -> bool:
    value = source.value
    if is_blank(value) or isinstance(value, dict | list) or is_masked(value, secret):
        return False
    return secret or (isinstance(value, str) and without_logins(value) == mask)


def _missing(path: str) -> str:
    name = path.removeprefix("environment.args.")
    flag = f"--set {path}" if name == path else f"--arg {name}"
    keyword = f'settings={{"{path}": ...}}' if name == path else f'args={{"{name}": ...}}'
    return (
        f"{path} holds a secret, which is recorded as {MASK}, and the project does not have it. "
        f"Give it with {flag}=VALUE, or from Python with {keyword}."
    )
