"""What a project does for the seats that language models play."""

from typing import Any

from trialyard._config.nodes import Node, from_python
from trialyard._config.problems import ProblemList
from trialyard._hosted.llm.overrides import read_overrides
from trialyard._project.datatypes import BROKEN, DataType, encode_config


def encode_model_config(
    kind: DataType | None, config: Node, report: ProblemList
) -> tuple[bytes | None, str]:
    """Serialize a model seat's settings or, if it has none, the config that its class declares."""
    if kind is BROKEN or not isinstance(config.value, dict):
        return encode_config(kind, config, "config", report)
    own = [*kind.space.model.spellings, "content"] if kind and kind.message else []
    values: dict[str, Any] = read_overrides(config, report, own)
    if not values and not own:
        return None, ""
    if not values:
        fields = {key: node for key, node in config.value.items() if key in own}
        node = Node(fields, config.where, inherited=config.inherited)
        return encode_config(kind, node, "config", report)
    return encode_config(None, from_python(values, config.where), "config", report)
