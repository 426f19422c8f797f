"""What a run's flags and arguments give a model seat's config.

What a project or a record has there may be data for another player, and only draws a warning.
What a run gives must take effect, or else it is refused.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList, snake_case
from trialyard._hosted.llm.overrides import SET_APART, entries_of, read_config
from trialyard._hosted.llm.settings import is_model
from trialyard._project.implementations import Listing, listed_for
from trialyard._project.scenarios.coaches import with_coach
from trialyard._project.scenarios.layers import actor_name
from trialyard._project.scenarios.model_seats import config_fields, refuse_untaken, without_keys
from trialyard._project.spec_file import DeclaredClass


def with_run_settings(
    params: Node,
    written: Node,
    listing: Listing,
    classes: Mapping[str, DeclaredClass],
    report: ProblemList,
) -> Node:
    """Take what a run has laid over the `written` parameters as settings of its models."""
    ignored = ProblemList()  # the reader of the parameters reports these
    before = {actor_name(each): each for each in ignored.items(written["actors"], "actors")}

    def checked(player: Node, earlier: Node, declared: DeclaredClass | None) -> Node:
        config = player["config"]
        if config is earlier["config"] or not isinstance(config.value, dict):
            return player
        listed = listed_for(listing, "actor", keys := _in_snake_case(player))
        model = listed and listed.model
        if not (model or is_model(ignored.get(keys, "implementation", scalars.name, ""))):
            return player
        is_served = player["endpoint"].value or (listed and listed.endpoint)
        body = None if is_served else model.body if model else {}
        fields = config_fields(declared.config if declared else None)
        config = _checked(config, earlier["config"], fields, body, report)
        return replace(player, value=player.value | {"config": config})

    seats = list(ignored.items(params["actors"], "actors"))
    for index, seat in enumerate(seats):
        if isinstance(seat.value, dict):
            earlier = before.get(actor_name(seat), Node(None, ""))
            declared = classes.get(
                ignored.get(_in_snake_case(seat), "actor_class", scalars.name, "")
            )
            coach = partial(checked, earlier=earlier["coach"], declared=declared)
            seats[index] = with_coach(checked(seat, earlier, declared), coach)
    if not seats:
        return params
    return replace(params, value=params.value | {"actors": replace(params["actors"], value=seats)})


def _in_snake_case(seat: Node) -> Node:
    return Node({snake_case(key): node for key, node in seat.value.items()}, seat.where)


def _checked(
    config: Node,
    written: Node,
    fields: Sequence[str],
    body: Mapping[str, object] | None,
    report: ProblemList,
) -> Node:
    """The config, in which a field of its class that the run gave as a setting is set apart."""
    # Merging keeps the very nodes of the entries that it does not change.
    apart = {
        key: node
        for key, node in config.value.items()
        if key in fields and node is not written[key] and read_config({key: node}).values
    }
    entries, kept = entries_of(without_keys(config, fields)) | apart, entries_of(written)
    given = {key: node for key, node in entries.items() if node is not kept.get(key)}
    refuse_untaken(read_config(entries, body), given, fields, report)
    if not apart:
        return config
    settings = ProblemList().entries(config[SET_APART], SET_APART) | apart
    rest = without_keys(config, [*apart])
    return replace(rest, value=rest.value | {SET_APART: Node(settings, config.where)})
