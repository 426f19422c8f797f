"""Whatever a peer puts in a frame, only `PeerError` comes out, and the record stays readable."""

import asyncio
import json
import math
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from random import Random

import numpy as np
from google.protobuf.any_pb2 import Any
from google.protobuf.struct_pb2 import Value as GoogleValue
from google.protobuf.timestamp_pb2 import Timestamp
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import trialyard
from trialyard import records
from trialyard._base.faults import Fault
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._base.settings import Settings
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.ticks import SentSignal
from trialyard._engine.engine import Engine
from trialyard._links.batched.host import BatchedTrials
from trialyard._links.batched.participants import BatchedParticipants
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._spaces.space import ANYTHING, VALUE
from trialyard._wire.link_pb2 import Frame
from trialyard._wire.value_pb2 import Tensor, Value

PROJECT = Path(__file__).parent / "fair"

CODES = [*range(-2, 36), 2**31, 2**32, 2**63 - 1, -(2**63)]
NUMBERS = [0.0, -1.0, 1e308, -1e308, 5e-324, math.nan, math.inf]
NAMES = ["", "*", "ana", "env", "code", "failed", "finished", "image/png", "\0\x1b[2J", "é" * 9_000]
VALUES = [
    *(None, 7, math.nan, "llm", b"\xff", [], [1, "a"], {}, {"": {}}, {"move": 5}, {"move": [[]]}),
    *({"llm": each} for each in (1, {"fallback": True}, {"messages": [1, {}], "answer": b""})),
    *(np.zeros((2, 0)), np.array(1j), np.array([1.5], np.longdouble), np.array([1], ">u8")),
]
PAYLOADS = [
    *(b"", b"\xff", b"\x0a\x01\xff\x12\x00"),
    *map(VALUE.encode, VALUES),
    *map(ANYTHING.encode, [*VALUES, Timestamp(seconds=2**62), GoogleValue(number_value=math.nan)]),
    ANYTHING.encode(Value(tensor=Tensor(dtype="<f4", shape=[3]))),
    Any(type_url="x/\0", value=b"\xff").SerializeToString(),
]
COLUMNS = {"codes": CODES, "numbers": NUMBERS, "names": NAMES, "payloads": PAYLOADS}


def mutated(frame, rng):
    for name in rng.choices(list(COLUMNS), [3, 1, 2, 6], k=rng.randint(1, 3)):
        column = getattr(frame, name)[:]
        at, new = rng.randrange(len(column) or 1), [rng.choice(COLUMNS[name])]
        column[at : at + 1] = rng.choices([new, [], new * 2], [10, 1, 1])[0]
        getattr(frame, name)[:] = column
    return frame


class Connection:
    """Both real ends of a batched link, with frames carried by hand."""

    def __init__(self, yard, catalog):
        self.near = BatchedParticipants(DEFAULT_LIMITS, yard.weights)
        self.far = BatchedTrials(lambda *opened: yard.host.open(catalog, *opened), DEFAULT_LIMITS)
        yard.services.open = self._open

    def _open(self, endpoint, opening, trial, who, patient):
        trial.attach(who, self.near.open(opening, trial, who))

    async def carry(self, meddle):
        """Until nothing more is sent. `meddle` gives what arrives in place of each frame."""
        quiet = 0
        while quiet < 4:
            quiet += 1
            for way, writer, receiver in [
                ("down", self.near.writer, self.far),
                ("up", self.far, self.near),
            ]:
                for frame in writer.take_frames():
                    quiet = 0
                    for each in meddle(way, Frame.FromString(frame.SerializeToString())):
                        receiver.receive(each)
            await asyncio.sleep(0)

    def cut(self):
        self.near.lose_all(Fault("connection", "it was cut."))
        self.far.end_all(Ending(Outcome.FAILED, "It was cut."))


@asynccontextmanager
async def recorded_yard():
    """On leaving, the record is read in every way that there is."""
    crashes = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: crashes.append(context))
    with tempfile.TemporaryDirectory() as folder:
        yard = Engine(Settings(), store=Path(folder, "trials.db"))
        yard.ended.serves_controllers = True
        try:
            yield yard
        finally:
            await yard.close("Over.")
        with records.open(Path(folder, "trials.db")) as store:
            for trial in store.trials():
                assert trial.outcome not in (None, "interrupted"), trial.reason
                json.dumps([trial.to_json(), yard.trials.diagnostics(trial.id)])
                json.dumps([tick.to_json() for tick in trial.history()], allow_nan=False)
            for name, format in [("a.jsonl", None), ("b.parquet", None), ("c.jsonl", "chat")]:
                records.export(Path(folder, name), store=store.path, format=format)
    assert not crashes


async def play(meddlers):
    planner = Planner(PROJECT, Settings())
    plan, catalog = planner.plan(TrialOptions()), planner.project.catalog()
    async with recorded_yard() as yard:
        for meddle in meddlers:
            connection = Connection(yard, catalog)
            trial = yard.start(plan, 0)
            trial.signal([SentSignal("news", "wire", VALUE.encode({}), (0,))])
            with suppress(trialyard.PeerError):
                await connection.carry(meddle)
            connection.cut()
    return trial.result()


def on_frame(way, number, change):
    seen = iter(range(10**9))
    return lambda its_way, frame: (
        change(frame) if its_way == way and next(seen) == number else [frame]
    )


def test_the_trial_finishes_if_nobody_meddles():
    result = asyncio.run(play([lambda way, frame: [frame]]))
    assert (result.outcome, result.ticks, result.returns) == ("finished", 3, {"ana": 3, "bo": 2})


ways = st.sampled_from(["up", "down"])
# An example is many trials, which share the cost of a store. Shrinking one takes minutes.
FEW = settings(max_examples=settings.default.max_examples // 20, phases=[Phase.generate])


@FEW
@given(ways, st.integers(0, 2**32))
def test_mutations_of_valid_frames(way, seed):
    rng = Random(seed)

    def meddle(its_way, frame):
        if its_way != way or rng.random() > 0.3:
            return [frame]
        return [mutated(frame, rng)] * rng.choice([1, 1, 1, 2])

    asyncio.run(play([meddle] * 40))


def item(kind, slot, rest):
    return [kind, slot, *rest]


small = st.integers(-1, 3) | st.sampled_from(CODES)
noise = st.builds(
    Frame,
    codes=st.builds(item, st.integers(1, 34), st.integers(0, 2), st.lists(small, max_size=12)),
    numbers=st.lists(st.floats(), min_size=2, max_size=4),
    names=st.lists(st.sampled_from(NAMES), min_size=3, max_size=4),
    payloads=st.lists(st.sampled_from(PAYLOADS) | st.binary(max_size=8), min_size=3, max_size=5),
)


@FEW
@given(st.lists(st.tuples(ways, st.integers(0, 6), noise), min_size=20, max_size=20))
def test_random_columns_at_any_moment(intrusions):
    meddlers = [
        on_frame(way, number, lambda frame, extra=extra: [frame, extra])
        for way, number, extra in intrusions
    ]
    asyncio.run(play(meddlers))
