"""The parser of a scenario's `teams`."""

from collections.abc import Collection

from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList
from trialyard._config.scalars import quoted
from trialyard._core.spec import Teams, is_wildcard


def read_teams(
    node: Node,
    actors: Collection[str] | None,
    classes: Collection[str],
    environment: str,
    report: ProblemList,
) -> Teams:
    """Return the members of each team. `actors` is None while a hosted cast is not yet known."""
    taken = {
        environment: "the environment",
        **dict.fromkeys(classes, "an actor class"),
        **dict.fromkeys(actors or (), "an actor"),
    }
    teams: dict[str, tuple[str, ...]] = {}
    team_of: dict[str, str] = {}
    for team, listed in report.entries(node, "teams").items():
        if not listed.given and listed.unquoted != "":  # `null` takes an inherited team away
            continue
        if not team.strip():
            report.add(listed.where, "a team needs a name.")
        elif is_wildcard(team):
            report.add(
                listed.where, f'"{team}" is a wildcard, so it cannot name a team. Rename it.'
            )
        elif team in taken:
            report.add(listed.where, f'team "{team}" has the name of {taken[team]}. Rename one.')
        items = listed.value if isinstance(listed.value, list) else [listed]
        if not any(item.given for item in items):
            report.add(
                listed.where, f'team "{team}" has no members. List its actors, or remove it.'
            )
        members = []
        for item in items:
            if not (member := report.read(item, f"teams.{team}", scalars.name, "")):
                continue
            if actors is not None and member not in actors:
                report.unknown(item.where, "actor", member, actors)
            elif team_of.get(member) == team:
                report.add(item.where, f'{quoted(member)} is in team "{team}" twice. Remove one.')
            elif member in team_of:
                both = f'"{team_of[member]}" and "{team}"'
                report.add(item.where, f"{quoted(member)} is in two teams, {both}. Choose one.")
            else:
                team_of[member] = team
                members.append(member)
        teams[team] = tuple(members)
    return teams


def written_teams(params: Node) -> Teams:
    """Return the teams of parameters that have yet to be checked. Mistakes are passed over."""
    return read_teams(params["teams"], None, (), "", ProblemList())
