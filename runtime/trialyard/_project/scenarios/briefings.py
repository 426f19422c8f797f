"""The reader of a scenario's `instructions` and `controls`, which go over a hosted game's own."""

import json
from collections.abc import Mapping
from dataclasses import replace

from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList, snake_case
from trialyard._core.briefings import Briefing, NamedAction, PictureKind, SeatBriefing
from trialyard._core.spec import TrialSpec
from trialyard._hosted.games import Outline
from trialyard._project.datatypes import BROKEN, PLAIN, DataType, encode
from trialyard._project.scenarios.key_names import combination, key_named
from trialyard._project.spec_file import DeclaredClass
from trialyard._spaces.field_rules import broken_rules
from trialyard._spaces.json_form import to_json
from trialyard._spaces.model import paragraphs

BRIEFING_KEYS = ("instructions", "controls")
"""The keys that both a scenario and a seat may have."""

_CONTROL_KEYS = ("action", "keys", "idle")


def read_briefing(
    spec: TrialSpec,
    params: Node,
    classes: Mapping[str, DeclaredClass],
    outline: Outline | None,
    report: ProblemList,
) -> Briefing:
    """`outline` is that of a hosted environment, once it has been built."""
    common = report.get(params, "instructions", scalars.name, None)
    teams = spec.team_of
    seats = {}
    for actor, seat in zip(spec.actors, ProblemList().items(params["actors"], ""), strict=True):
        stock = outline.briefings.get(actor.name, SeatBriefing()) if outline else SeatBriefing()
        kind = classes[actor.actor_class].action if actor.actor_class in classes else BROKEN
        if outline and (shapes := (outline.seats or {}).get(actor.name)) and shapes[1]:
            kind = replace(PLAIN, shape=json.dumps(shapes[1]))
        controls = seat["controls"] if seat["controls"].given else params["controls"]
        seats[actor.name] = SeatBriefing(
            paragraphs(
                stock.instructions if common is None else common,
                report.get(seat, "instructions", scalars.name, ""),
            ),
            _controls(controls, kind, report) if controls.given else stock.controls,
            teams.get(actor.name, stock.side),
        )
    written = {
        snake_case(key) for key, node in ProblemList().entries(params, "").items() if node.given
    }
    return Briefing(
        # A stock game's docstring would only repeat its instructions.
        outline.description.description if outline and not outline.briefings else "",
        seats,
        _picture_kind(outline),
        refuses_recording="record_pictures" in written and not spec.record_pictures,
    )


def _picture_kind(outline: Outline | None) -> PictureKind:
    if outline is None:
        return "unknown"
    return "none" if not outline.has_picture else "public" if outline.public_picture else "private"


def _controls(written: Node, kind: DataType, report: ProblemList) -> tuple[NamedAction, ...]:
    controls: list[NamedAction] = []
    owners: dict[frozenset[str], str] = {}
    for name, node in report.entries(written, "controls").items():
        if not node.given:  # this takes away one that was inherited
            continue
        control = _control(name, node, kind, report)
        for key in control.keys:
            if (owner := owners.setdefault(frozenset(key.split("+")), name)) != name:
                shown = scalars.quoted(key.replace(" ", "space"))
                report.add(node.where, f'"{owner}" and "{name}" both have the key {shown}.')
        if control.idle and (other := next((each for each in controls if each.idle), None)):
            report.add(node.where, f'"{other.name}" and "{name}" are both idle. Choose one.')
        controls.append(control)
    return tuple(controls)


def _control(name: str, node: Node, kind: DataType, report: ProblemList) -> NamedAction:
    label = f"controls.{name}"
    if isinstance(node.value, dict) and not node.value.keys().isdisjoint(_CONTROL_KEYS):
        node = report.section(node, label, _CONTROL_KEYS)
    else:
        node = Node({"action": node}, node.where)
    if node["keys"].given:
        items = node["keys"].value if isinstance(node["keys"].value, list) else [node["keys"]]
        keys = [report.read(item, f"{label}.keys", combination, "") for item in items]
    else:
        keys = [key_named(name) or ""]
    action, mistakes = None, ProblemList()
    if report.require(node, "action", f'the control "{name}"').given and kind is not BROKEN:
        encoded = encode(kind, node["action"], label, mistakes)
        if not mistakes:
            value = kind.space.decode(encoded)
            action = to_json(value)
            for problem in broken_rules(value, kind.space.model) if kind.message else ():
                mistakes.add(node.where, f'in the control "{name}", {problem.message}')
    report.extend(mistakes)
    idle = report.get(node, "idle", scalars.boolean, False)
    return NamedAction(name, action, tuple(dict.fromkeys(filter(None, keys))), idle)
