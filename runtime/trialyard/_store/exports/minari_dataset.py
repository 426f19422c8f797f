"""The writer of Minari datasets: one episode for each seat of each trial."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

import gymnasium
import minari
import numpy as np
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_dataset import DATASET_ID_RE
from minari.dataset.minari_storage import MinariStorage

from trialyard._base.errors import UsageError
from trialyard._spaces.gym.spaces import space_of
from trialyard._spaces.leaves import PRESENT, Leaf, LeafPath, Leaves, add_leaves
from trialyard._store.exports.array_table import ADVICE, ArrayTable, TableArray, name_of
from trialyard._store.exports.chosen_seats import ChosenSeats, Warn
from trialyard._store.exports.seat_episodes import (
    PROPOSALS,
    SeatEpisode,
    SeatEpisodes,
    part_leaves,
    proposal_leaves,
)
from trialyard._store.history import Chooser
from trialyard._store.transitions import Transition
from trialyard._store.trial_record import TrialRecord, setup_of

_STEP_FIELDS = ("rewards", "terminations", "truncations")
_AMONG_INFOS = ("parts", "chosen_by", PROPOSALS, PROPOSALS + PRESENT)
_METADATA = ("trial", "actor", "implementation", "outcome", "task", "sample", "variant")


class _EpisodeFacts(NamedTuple):
    """What is kept in memory of each episode."""

    steps: int
    seed: int
    trial: str
    actor: str
    implementation: str
    outcome: str
    task: str
    sample: int
    variant: str


def dataset_id(target: Path) -> str:
    """The id that Minari gives a folder among its datasets. Elsewhere, one made from its name."""
    default = Path.home() / ".minari" / "datasets"
    root = Path(os.path.realpath(os.environ.get("MINARI_DATASETS_PATH", default)))
    is_listed = target.parent.is_relative_to(root)
    name = target.relative_to(root).as_posix() if is_listed else re.sub(r"[^-\w]", "_", target.name)
    if (match := DATASET_ID_RE.fullmatch(name)) and match["version"]:
        return name
    if is_listed:
        raise UsageError(f'Minari cannot list a dataset named "{name}". Name it like maze/ana-v0.')
    return f"{name}-v0"


def write_minari(seats: Iterable[ChosenSeats], folder: Path, name: str, warn: Warn) -> int:
    """Write the dataset into an empty folder, and return its number of steps."""
    episodes = SeatEpisodes(seats, _refuse_other_spaces)
    facts: list[_EpisodeFacts] = []
    environments = set()
    with tempfile.TemporaryFile(dir=folder) as spool:
        table = ArrayTable(spool)
        for episode in episodes:
            facts.append(_add_rows(table, episode))
            environments.add(_plain_gymnasium(episode.trial))
        if not facts:
            raise UsageError("No recorded action matches, and a Minari dataset cannot be empty.")
        arrays = _storable(table)
        storage = MinariStorage.new(
            folder / "data",
            _space(arrays, "observations"),
            _space(arrays, "actions"),
            _environment_spec(environments),
            jpeg_encoding=False,  # which would change the pixels
        )
        storage.update_metadata({"dataset_id": name, "minari_version": minari.__version__})
        storage.update_episodes(_buffers(arrays, facts))
    storage.update_episode_metadata(
        {key: getattr(each, key) for key in _METADATA} for each in facts
    )
    episodes.report(table, warn)
    return sum(each.steps for each in facts)


def _refuse_other_spaces(problem: str) -> None:
    raise UsageError(f"{problem} A Minari dataset has one pair of them. {ADVICE}")


def _add_rows(table: ArrayTable, episode: SeatEpisode) -> _EpisodeFacts:
    """Add a row for each observation. The last row's action is padding, which `_buffers` drops."""
    (seen, acted), trial, actor = episode.models, episode.trial, episode.seat.name
    start, info = table.rows, None

    def add(row: Transition, observation: Any, info: Any, action_info: Any) -> None:
        step = map(np.asarray, (row.reward, row.terminated, row.truncated))
        leaves: Leaves = {
            (name,): Leaf(each) for name, each in zip(_STEP_FIELDS, step, strict=True)
        }
        add_leaves(leaves, ("observations",), observation, seen)
        add_leaves(leaves, ("actions",), row.action, acted)
        if action_info is not None:
            leaves |= part_leaves(row.parts) | proposal_leaves(row, acted)
        for who in get_args(Chooser):  # as flags, since Minari gives text back as bytes
            chose = action_info is not None and row.chosen_by == who
            leaves["chosen_by", who] = Leaf(np.asarray(chose))
        infos: Leaves = {}
        add_leaves(infos, ("infos",), info)
        add_leaves(infos, ("infos", "action_info"), action_info)
        table.add(episode.place(row.tick + (action_info is None)), leaves, infos)

    for row in episode.rows:
        if info is None:  # a transition has only the info of its next observation
            info = next(each.info.get(actor) for each in trial.history() if each.tick == row.tick)
        add(row, row.observation, info, row.action_info)
        info = row.info
    add(row, row.next_observation, info, None)
    steps, outcome = table.rows - start - 1, trial.outcome.value if trial.outcome else "running"
    seat = trial.id, actor, trial.implementations[actor]
    return _EpisodeFacts(steps, trial.seed, *seat, outcome, *episode.place_in_run)


def _plain_gymnasium(trial: TrialRecord) -> tuple[str, str, int] | None:
    """The id, arguments and limit on ticks of a trial that these describe fully."""
    spec = setup_of(trial)[0]
    environment = spec.participants[-1]
    library, _, name = environment.adapter.partition(":")
    if library != "gymnasium" or environment.config or '"***"' in environment.args:
        return None
    return name, environment.args, spec.max_ticks


def _environment_spec(environments: set[tuple[str, str, int] | None]) -> Any:
    """What `recover_environment` needs, if all trials had one environment of the registry."""
    if len(environments) > 1 or (only := environments.pop()) is None:
        return None
    name, args, max_ticks = only
    if (spec := gymnasium.registry.get(name)) is None or not isinstance(spec.entry_point, str):
        return None
    keywords = json.loads(args or "{}")
    limit = keywords.pop("max_episode_steps", None) or spec.max_episode_steps
    if limit == -1:  # Gymnasium's word for none
        limit = None
    limit = min(filter(None, [limit, max_ticks]), default=None)
    keywords.pop("disable_env_checker", None)
    return replace(spec, kwargs=spec.kwargs | keywords, max_episode_steps=limit)


def _storable(table: ArrayTable) -> dict[LeafPath, TableArray]:
    """The arrays that HDF5 can hold, by their paths there."""
    arrays: dict[LeafPath, TableArray] = {}
    groups: set[LeafPath] = set()
    # Minari has no other place for these than the infos, where they go before an info's own.
    for array in sorted(table.arrays(), key=lambda each: each.path[0] not in _AMONG_INFOS):
        path = ("infos", *array.path) if array.path[0] in _AMONG_INFOS else array.path
        if is_info := path[0] == "infos":
            path = tuple(name_of(path).split("/"))
        parents = {path[:length] for length in range(1, len(path))}
        has_bad_key = any(key in ("", ".") or "/" in str(key) for key in path)
        is_taken = path in groups or path in arrays or parents & arrays.keys()
        if has_bad_key or is_taken or array.dtype.kind == "c":
            if not is_info:
                raise UsageError(
                    f'Minari cannot hold "{name_of(path)}": it takes no complex numbers, and no '
                    'key that is empty or has a "/". Write .npz or Parquet.'
                )
            table.left_out[array.path] = None
        elif 0 not in array.shape:
            arrays[path] = array
            groups |= parents
    return arrays


def _space(arrays: dict[LeafPath, TableArray], name: str) -> Any:
    parts = {path: _leaf_space(array) for path, array in arrays.items() if path[0] == name}
    if not parts:
        raise UsageError(f"These seats' {name} are empty, which Minari cannot hold. Write Parquet.")
    # A dict of spaces would be sorted.
    return _nested(parts, lambda fields: spaces.Dict([*fields.items()]), spaces.Tuple)[name]


def _leaf_space(array: TableArray) -> Any:
    """The declared space, or else the widest one of this shape and dtype."""
    if array.model.gym:
        return space_of(array.model)
    if array.model.kind == "enum":
        least, most = min(array.model.names), max(array.model.names)
        return spaces.Discrete(most - least + 1, start=least, dtype=np.int32)
    if array.dtype.kind == "U":
        used: set[str] = set()
        for piece in array.pieces():
            used.update(*piece.tolist())
        return spaces.Text(array.dtype.itemsize // 4, min_length=0, charset="".join(sorted(used)))
    if array.dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, array.shape, array.dtype.type)
    if array.dtype.kind == "b":
        return spaces.Box(0, 1, array.shape, np.bool_)
    limits = np.iinfo(array.dtype)
    return spaces.Box(limits.min, limits.max, array.shape, array.dtype.type)


def _nested(parts: dict[LeafPath, Any], as_dict: Any = dict, as_tuple: Any = tuple) -> Any:
    """Undo the flattening into leaves."""
    if () in parts:
        return parts[()]
    children: dict[str | int, dict[LeafPath, Any]] = {}
    for path, part in parts.items():
        children.setdefault(path[0], {})[path[1:]] = part
    fields = {key: _nested(inner, as_dict, as_tuple) for key, inner in children.items()}
    if all(isinstance(key, int) for key in fields):
        return as_tuple(fields.values())
    return as_dict({str(key): each for key, each in fields.items()})


def _buffers(arrays: dict[LeafPath, TableArray], facts: Sequence[_EpisodeFacts]) -> Iterator[Any]:
    columns = [_by_episode(array, facts) for array in arrays.values()]
    for each, *values in zip(facts, *columns, strict=True):
        parts = {
            path: rows if path[0] in ("observations", "infos") else rows[:-1]
            for path, rows in zip(arrays, values, strict=True)
        }
        yield EpisodeBuffer(seed=each.seed, **{"infos": {}, **_nested(parts)})


def _by_episode(array: TableArray, facts: Sequence[_EpisodeFacts]) -> Iterator[Any]:
    pieces = array.pieces()
    rest = next(pieces)
    for each in facts:
        parts, wanted = [], each.steps + 1
        while wanted > len(rest):
            parts.append(rest)
            wanted, rest = wanted - len(rest), next(pieces)
        rows, rest = np.concatenate([*parts, rest[:wanted]]), rest[wanted:]
        yield rows.tolist() if array.dtype.kind == "U" else rows
