"""A vector game whose config switches its features on, and policies for it.

All that happens in a row follows from its seed and its actions, so any slip shows in the record.
"""

import numpy as np

import trialyard
from trialyard.cogment import EventType

PRIME = 2**31 - 1


class Dice:
    def __init__(self, size, config):
        self.config = config
        self.seats, self.kind = config["seats"], config["kind"]
        self.state = np.zeros(size, np.int64)
        self.ticks = np.zeros(size, np.int64)
        self.out = np.zeros((len(self.seats), size), bool)
        self.acting = self.out.copy()
        self.legal = np.ones((len(self.seats), size, 4), bool)
        self.position = np.zeros((size, 2), np.float32)  # reused, as fast environments do

    def reset(self, rows, seeds):
        self.state[rows], self.ticks[rows], self.out[:, rows] = seeds % PRIME, 0, False
        return self.describe(rows, rewards=self.config.get("reset_rewards"))

    def step(self, actions):
        for who, seat in enumerate(self.seats):
            given = actions[seat]
            move = given["move"] if isinstance(given, dict) else given
            assert not move[~self.acting[who]].any(), "an idle seat's action is zero"
            if self.config.get("strict"):
                assert self.legal[who, np.arange(len(move)), move][self.acting[who]].all()
            self.state = (self.state * 31 + move + 1) % PRIME
            if self.kind == "steered":
                self.state += given["push"][:, 0] > 0
            move[:] = 3  # the record must not see this
        self.ticks += 1
        return self.describe(np.arange(len(self.state)), rewards=True)

    def picture(self, row):
        return f"<svg><text>{self.state[row]}</text></svg>"

    def roll(self, rows, salt, sides):
        return (self.state[rows] * 48_271 + salt * 69_621 + 7) % PRIME * 16_807 % PRIME % sides

    def describe(self, rows, rewards):
        config, ticks = self.config, self.ticks[rows]
        can_end = (ticks > 0) | bool(config.get("early_ends"))
        step = trialyard.VectorStep({}, {}, acting={}, masks={}, info={})
        position = self.position[: len(rows)]
        position[:] = np.column_stack([self.roll(rows, 1, 100) / 7, ticks])
        ends = {}
        for who, seat in enumerate(self.seats):
            step.observations[seat] = self.seen(position, ticks)
            if rewards and who != config.get("unrewarded"):
                step.rewards[seat] = (self.roll(rows, 10 + who, 5) - 2) / 10
            own = who if config.get("dismissals") else 0
            luck = self.roll(rows, 20 + own, config.get("odds", 8))
            ends[seat] = (
                can_end & (luck == 0),
                can_end & (luck == 1) | (ticks >= config.get("length", 30)),
            )
            self.out[who, rows] |= ends[seat][0] | ends[seat][1]
            turn = self.roll(rows, 30 + who, 2) == 0 if config.get("turns") else ticks >= 0
            if config.get("turns") == "later":
                turn |= ticks == 0
            step.acting[seat], self.acting[who, rows] = turn, turn & ~self.out[who, rows]
            if config.get("masks"):
                mask = (self.roll(rows, 40 + who, 15) + 1)[:, None] >> np.arange(4) & 1
                self.legal[who, rows] = mask
                step.masks[seat] = {"move": mask} if self.kind in ("steered", "typed") else mask
            if config.get("info") and rewards:
                step.info[seat] = {"luck": luck.astype(np.int16), "near": {"position": position}}
                if config["info"] == "text":
                    step.info[seat]["name"] = luck.astype(str)
        if config.get("dismissals"):
            step.terminated, step.truncated = ({s: e[i] for s, e in ends.items()} for i in (0, 1))
        else:
            step.terminated, step.truncated = ends[self.seats[0]]
        if not config.get("turns"):
            step.acting = None
        if config.get("bad_rewards") and rewards:
            bad = self.roll(rows, 50, 12) == 0
            step.rewards[self.seats[-1]] = np.where(bad, np.inf, 1.0)
        return step

    def seen(self, position, ticks):
        if self.kind == "declared":
            return {"position": position, "clock": ticks % 1000}
        if self.kind == "typed":
            return {
                "position": position,
                "clock": ticks,
                "odd": ticks % 2 == 1,
                "facing": ticks % 4,
            }
        return position


def shaped(moves, config):
    kind = config["kind"] if config else "declared"
    if kind == "steered":
        return {"move": moves, "push": np.column_stack([moves / 3 - 0.5, moves * 0])}
    return {"move": moves, "boost": moves == 2} if kind == "typed" else moves


def best(scores, batch):
    masks = batch.masks["move"] if isinstance(batch.masks, dict) else batch.masks
    return (scores if masks is None else np.where(masks, scores, -1)).argmax(axis=1)


@trialyard.policy(vector=True)
def drawing(observations, batch):
    scores = np.column_stack([batch.random() for _ in range(4)])
    moves = best(scores, batch)
    if batch.config and batch.config.get("wild"):
        moves = np.where(batch.random() < 0.1, 9, moves)
    return shaped(moves, batch.config), {"top": scores.max(axis=1).astype("f4"), "all": scores}


MEMORY = np.zeros(100_000, np.int64)


@trialyard.policy(vector=True)
def recurrent(observations, batch):
    assert len(set(batch.index)) == len(batch.index)
    assert batch.index.max() < batch.capacity
    position = observations["position"] if isinstance(observations, dict) else observations
    assert position.dtype == np.float32
    before = np.where(batch.first, batch.seeds, MEMORY[batch.index])
    MEMORY[batch.index] = memory = (before * 3 + position[:, 0].astype(int) + batch.ticks) % 1_009
    position[:] = -1  # the record must not see this
    return shaped(best((memory[:, None] + np.arange(4)) % 4, batch), batch.config)


@trialyard.policy(batch=3)
def batched(observations):
    assert len(observations) <= 3
    numbers = [
        int((seen["position"] if isinstance(seen, dict) else seen)[0]) for seen in observations
    ]
    return [(number % 4, {"why": str(number)}) if number % 3 else 0 for number in numbers]


@trialyard.policy(vector=True)
async def fetching(observations, batch):
    return np.full(len(batch.ticks), (await batch.fetch("model"))["move"])


async def following(session):
    """An actor as Cogment's users write them. It moves the way that it faces."""
    from dice_pb2 import Move

    session.start()
    async for event in session.all_events():
        if (seen := event.observation) and event.type is EventType.ACTIVE:
            session.do_action(Move(move=seen.observation.facing, boost=seen.observation.odd))
