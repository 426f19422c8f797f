"""Exports for offline learning: NumPy's .npz, and Minari's datasets."""

import tracemalloc
import zipfile
from functools import partial

import gymnasium
import numpy as np
import pytest
from google.protobuf.type_pb2 import Field, Type
from gymnasium import spaces

import trialyard
from trialyard import records

pytestmark = pytest.mark.filterwarnings("error:Left out", "error:.*differ in spaces")


def same(actual, expected, dtype=None):
    np.testing.assert_array_equal(actual, np.array(expected, dtype), strict=True)


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    return tmp_path / "datasets"


@pytest.fixture
def npz(store):
    def export(**choice):
        count = records.export("rows.npz", store=store, **choice)
        with np.load("rows.npz", allow_pickle=False) as file:
            arrays = dict(file)
        assert {len(array) for array in arrays.values()} == {count}
        return arrays

    return export


@pytest.fixture
def minari(store, datasets):
    import minari  # here, so that the other tests also run where NumPy is too old for it

    def export(name="demo/play-v0", **choice):
        count = records.export(datasets / name, store=store, format="minari", **choice)
        dataset = minari.load_dataset(name)
        assert dataset.total_steps == count == sum(map(len, dataset))
        assert name in minari.list_local_datasets()
        return dataset

    return export


@pytest.fixture(params=["npz", "minari"])
def either(request):
    return request.getfixturevalue(request.param)


def rows_of(store, seats):
    with records.open(store) as opened:
        return [[*trial.transitions(seat)] for trial in opened.trials() for seat in seats]


def play_cartpole(store):
    policy = trialyard.policy(lambda seen: (1, {"logp": float(seen[0])}))
    options = {"actors": {"agent": policy}, "trials": 2, "seed": 5, "store": store}
    trialyard.run("gymnasium:CartPole-v1", max_ticks=50, **options)
    return rows_of(store, ["agent"])


def test_npz_has_the_transitions_as_arrays(store, npz):
    first, second = play_cartpole(store)
    rows, data = first + second, npz()
    same(data["observations"], [row.observation for row in rows], np.float32)
    same(data["next_observations"], [row.next_observation for row in rows], np.float32)
    same(data["actions"], [1] * len(rows), np.int64)
    same(data["action_info/logp"], data["observations"][:, 0], np.float64)
    same(data["episode"], [0] * len(first) + [1] * len(second))
    same(data["seed"], data["episode"] + 5)
    same(data["rewards"], [1.0] * len(rows))
    for name in ("trial", "tick", "actor", "terminated", "truncated"):
        same(data[name], [getattr(row, name) for row in rows])


def test_a_minari_episode_replays_in_the_recovered_environment(store, minari):
    play_cartpole(store)
    dataset = minari()
    env = dataset.recover_environment()
    assert (dataset.observation_space, env.spec.max_episode_steps) == (env.observation_space, 50)
    assert (dataset.action_space, dataset.spec.namespace) == (env.action_space, "demo")
    for episode, facts in zip(dataset, dataset.storage.get_episode_metadata([0, 1]), strict=True):
        start, _ = env.reset(seed=facts["seed"])
        seen, rewards, terminated, truncated, _ = zip(*map(env.step, episode.actions), strict=True)
        same(episode.observations, [start, *seen])
        same(episode.rewards, rewards)
        same([episode.terminations, episode.truncations], [terminated, truncated])
        same(episode.infos["action_info"]["logp"], [*episode.observations[:-1, 0], np.nan], float)
        assert (facts["actor"], facts["outcome"]) == ("agent", "finished")


def test_minari_has_the_info_of_every_observation_and_the_environments_arguments(store, minari):
    trialyard.run("gymnasium:FrozenLake-v1", args={"map_name": "8x8"}, seed=0, store=store)
    dataset = minari()
    assert dataset.recover_environment().observation_space == spaces.Discrete(64)
    assert dataset[0].infos.keys() == {"prob", "chosen_by"}
    same(dataset[0].infos["prob"][:2].round(2), [1, 0.33])


class Camera(gymnasium.Env):
    observation_space = spaces.Dict(
        [
            ("image", spaces.Box(0, 255, (32, 32, 3), np.uint8)),
            ("hand", spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1, (), np.float32)])),
            ("goal", spaces.Text(5)),
        ]
    )
    action_space = spaces.Dict(keys=spaces.MultiBinary(2), aim=spaces.MultiDiscrete([2, 3]))

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.5, False, False, {}


def test_npz_has_an_array_for_each_part_of_a_space(store, npz):
    trialyard.run(environment=Camera, max_ticks=3, seed=1, store=store)
    (rows,), data = rows_of(store, ["agent"]), npz()
    same(data["observations/image"], [row.observation["image"] for row in rows], np.uint8)
    same(data["observations/hand/1"], [row.observation["hand"][1] for row in rows], np.float32)
    same(data["observations/goal"], [row.observation["goal"] for row in rows])
    same(data["actions/keys"], [row.action["keys"] for row in rows], np.int8)
    same(data["truncated"], [False, False, True])


def test_minari_keeps_nested_spaces_and_every_pixel(store, minari):
    trialyard.run(environment=Camera, max_ticks=3, seed=1, store=store)
    (rows,), dataset = rows_of(store, ["agent"]), minari()
    assert dataset.observation_space == Camera.observation_space
    assert dataset.action_space == Camera.action_space
    seen = [rows[0].observation, *(row.next_observation for row in rows)]
    same(dataset[0].observations["image"], [each["image"] for each in seen], np.uint8)
    same(dataset[0].observations["hand"][0], [each["hand"][0] for each in seen])
    assert dataset[0].observations["goal"] == [each["goal"] for each in seen]
    same(dataset[0].actions["aim"], [row.action["aim"] for row in rows])


def play_turns(store, ending):
    """ana acts on ticks 0, 2 and 4, and bo on 1 and 3. Each earns the tick's number."""

    async def turns(session):
        session.start([("ana", [0.0])], acting=["ana"])
        async for event in session.all_events():
            tick = event.actions[0].tick_id + 1
            session.add_reward(tick - 1, 1.0, ["*"])
            if tick < 5:
                due = ("ana", "bo")[tick % 2]
                session.produce_observations([(due, [float(tick)])], acting=[due])
            elif ending == "fails":
                raise RuntimeError("As scripted.")
            else:
                session.end([("ana", [5.0])], acting=["ana"])

    actors = dict.fromkeys(["ana", "bo"], trialyard.policy(lambda seen: int(seen[0])))
    trialyard.run(environment=turns, actors=actors, store=store)


def test_each_seat_of_a_turn_based_trial_is_an_episode_in_npz(store, npz):
    play_turns(store, "ends")
    data = npz()
    same(data["actor"], ["ana"] * 3 + ["bo"] * 2)
    same(data["actions"], [0, 2, 4, 1, 3])
    same(data["rewards"], [1, 5, 4, 3, 7], float)
    same(data["next_observations"][:, 0], [2, 4, 5, 3, 3], float)  # bo had no last observation
    same(data["terminated"], [False, False, True, False, True])
    same(npz(actor="bo")["actions"], [1, 3])


def test_each_seat_of_a_turn_based_trial_is_an_episode_in_minari(store, minari):
    play_turns(store, "ends")
    dataset = minari()
    assert dataset.observation_space == spaces.Box(-np.inf, np.inf, (1,), np.float64)
    assert [each.observations[:, 0].tolist() for each in dataset] == [[0, 2, 4, 5], [1, 3, 3]]
    assert [each.rewards.sum() for each in dataset] == [10, 10]
    assert dataset.env_spec is None


def test_npz_leaves_out_an_action_that_nothing_followed(store, npz):
    play_turns(store, "fails")
    with pytest.warns(UserWarning, match="last action of 2 episodes"):
        data = npz()
    same(data["next_observations"][:, 0], [2, 4, 3], float)
    same([data["truncated"], data["terminated"]], [[False, True, True], [False] * 3])


def test_minari_leaves_out_an_action_that_nothing_followed(store, minari):
    play_turns(store, "fails")
    with pytest.warns(UserWarning, match="last action of 2 episodes"):
        ana, bo = minari()
    same(ana.observations[:, 0], [0, 2, 4], float)
    assert (ana.truncations.tolist(), bo.truncations.tolist()) == ([False, True], [True])


@pytest.mark.parametrize(
    ("first", "second", "complaint"),
    [
        (np.ones(2), np.ones(3), r'"observations" has the shape \(2,\) .* but \(3,\) for "ana"'),
        ({"a": 1}, {"a": 1, "b": 2}, '"observations/b" is there for "ana" at tick 0 of trial'),
        ({"a": 1}, {"a": None}, '"observations/a" is there'),
        (1, "one", "is int64 .* but text"),
        (np.ones(1, "u8"), np.ones(1, "i1"), "is uint64 .* but int8"),
        ({"a/b": 1, "a": {"b": 2}}, 0, "not a name that only one array could have"),
    ],
)
def test_rows_that_make_no_array_are_refused(record, either, tmp_path, first, second, complaint):
    record([first])
    record([second])
    with pytest.raises(trialyard.UsageError, match=f"{complaint}.*--actor"):
        either()
    assert not [*tmp_path.rglob("*.tmp"), *tmp_path.rglob("*.npz"), *tmp_path.rglob("play-v0")]


def test_seats_with_other_spaces_draw_a_warning_from_npz(store, npz):
    for size in ("4x4", "8x8"):
        trialyard.run("gymnasium:FrozenLake-v1", args={"map_name": size}, seed=0, store=store)
    with pytest.warns(UserWarning, match="differ in spaces"):
        npz()


def test_seats_with_other_spaces_make_no_minari_dataset(store, minari):
    for size in ("4x4", "8x8"):
        trialyard.run("gymnasium:FrozenLake-v1", args={"map_name": size}, seed=0, store=store)
    with pytest.raises(trialyard.UsageError, match="differ in spaces"):
        minari()


def test_numbers_widen_and_info_that_comes_and_goes_has_a_mask(record, npz):
    """It is long enough to be gathered in several blocks."""
    seen = [*range(5000), 0.5]
    answers = [(0, {"sure": True}), *[0] * 4500, (0, {"q": np.float32([1, 2]), "why": "text"})]
    record(seen, [*answers, (0, {"size": [1]}), (0, {"size": [1, 2]})])
    with pytest.warns(UserWarning, match="numbers: action_info/why, action_info/size.$"):
        data = npz()
    same(data["observations"], seen)
    assert data["action_info/q.present"].nonzero()[0].tolist() == [4501]
    same(data["action_info/q"][4500:4502], [[np.nan, np.nan], [1, 2]], np.float32)
    same(data["action_info/sure"], data["action_info/sure.present"])
    assert "action_info/size" not in data


def test_minari_infers_spaces_and_leaves_out_info_that_it_cannot_hold(record, minari):
    seen = [{"word": "go", "lit": True, "none": []}, {"word": "stop!", "lit": False, "none": []}]
    record(seen, [(0, {"a/b": 1, "c": 1}), (1, {"c": {"d": 2}})])
    with pytest.warns(UserWarning, match="infos/action_info/c/d"):
        dataset = minari()
    (episode,) = dataset
    assert episode.observations["word"] == ["go", "stop!", "stop!"]
    assert {"word": "stop!", "lit": np.array(False)} in dataset.observation_space
    same(episode.infos["action_info"]["a"]["b.present"], [True, False, False])


def test_a_declared_space_gives_the_dtype_unless_a_value_does_not_fit(store, npz, tmp_path):
    (tmp_path / "cogment.yaml").write_text(
        "actor_classes: [{name: pilot, observation: {shape: [2]}, action: {discrete: 3}}]\n"
        "implementations: {environments: {drift: 'array_export_drift:drift'}}\n"
        "trial_params: {actors: [{name: ana, actor_class: pilot, implementation: random}]}\n"
    )
    (tmp_path / "array_export_drift.py").write_text(
        "async def drift(session):\n"
        "    session.start([('*', [1, 2])])\n"
        "    async for event in session.all_events():\n"
        "        session.end([('*', [3, 4])])\n"
    )
    for seed, action in enumerate([np.float32([2]), 1.5]):
        actors = {"ana": trialyard.policy(partial(lambda sent, _: sent, action))}
        trialyard.run(project=tmp_path, actors=actors, seed=seed, store=store)
    same(npz()["observations"], [[1, 2]] * 2, np.float32)
    same(npz(seed=0)["actions"], [2])
    same(npz()["actions"], [2, 1.5])


def test_a_message_has_an_array_for_each_field(store, duel, npz):
    trialyard.run("short", project=duel, store=store)
    data = npz(actor="bo")
    assert data["observations/tick"].tolist() == [0, 1, 2, 3, 4, 5]
    assert data["actions/move"].tolist() == [0, 1, 2] * 2
    assert data["actions/move"].dtype.itemsize == 4


def test_an_unset_message_is_told_from_zeros(store, npz):
    kinds = [Type(source_context={"file_name": "a"}), Type()]
    policy = trialyard.policy(lambda seen: Field(kind=Field.TYPE_BOOL, packed=True))

    async def show(session):
        session.start([("*", kinds[0])])
        async for _ in session.all_events():
            session.produce_observations([("*", kinds[1])])

    trialyard.run(environment=show, actors={"ana": policy}, max_ticks=2, store=store)
    data = npz()
    same(data["observations/source_context.present"], [True, False])
    same(data["observations/source_context/file_name"], ["a", ""])
    same(data["actions/kind"], [Field.TYPE_BOOL] * 2, np.int32)
    same(data["actions/packed"], [True] * 2)


def test_an_enum_is_discrete_in_minari(record, minari):
    record([1], [Field(kind=Field.TYPE_BOOL)])
    dataset = minari()
    kind = dataset.action_space["kind"]
    assert (type(kind), kind.start, kind.n) == (spaces.Discrete, 0, 19)
    same(dataset[0].actions["kind"], [Field.TYPE_BOOL], np.int32)


def test_npz_is_written_in_little_memory(store):
    async def film(session):
        session.start([("*", np.zeros(2**20, np.uint8))])
        async for event in session.all_events():
            session.produce_observations([("*", np.full(2**20, event.actions[0].tick_id, "u1"))])

    trialyard.run(environment=film, actors={"ana": "random"}, max_ticks=150, store=store)
    tracemalloc.start()
    try:
        records.export("film.npz", store=store)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    with zipfile.ZipFile("film.npz") as archive:
        assert peak < sum(each.file_size for each in archive.infolist()) / 3


def test_no_match_gives_an_empty_npz(record, npz):
    record([1])
    same(npz(actor="nobody")["rewards"], [])


def test_a_minari_dataset_needs_a_match_a_name_and_a_free_place(record, minari):
    record([1])
    with pytest.raises(trialyard.UsageError, match="cannot be empty"):
        minari(actor="nobody")
    with pytest.raises(trialyard.UsageError, match="Name it like"):
        minari("unversioned")
    dataset = minari()
    with pytest.raises(trialyard.UsageError, match="exists already"):
        minari()
    assert len(dataset[0]) == 1


def test_the_command_writes_npz(store, cli):
    play_turns(store, "fails")
    done = cli("export", "rows.npz")
    assert (done.stdout, "Left out the last" in done.stderr) == ("Wrote 3 rows to rows.npz\n", True)
    assert "needs a file" in cli("export", "-", "--format=npz").stderr


def test_the_command_writes_minari_anywhere(store, cli, tmp_path):
    import minari

    play_turns(store, "ends")
    assert cli("export", "my games", "--format=minari").stdout == "Wrote 5 rows to my games\n"
    assert minari.load_dataset(str(tmp_path / "my games")).spec.dataset_id == "my_games-v0"
