"""A tick for some rows only. It needs an environment that leaves the rows with no trial alone."""

from trialyard._engine.vector.lockstep import Lockstep, Played
from trialyard._sessions.vector.steps import View
from trialyard._spaces.rows.arrays import Array, take
from trialyard._store.ticks.tape import Tape


async def step_without(lockstep: Lockstep, tape: Tape | None, paused: Array) -> Played:
    """Play one tick, after which the trials in the `paused` rows are as they were before it."""
    state = lockstep.state
    views = [
        View(
            take(state.observations[who], paused),
            take(state.masks[who], paused),
            exact=state.shown(who, paused),
            has_mask=state.has_mask[who],
        )
        for who in range(len(state.seats))
    ]
    before = state.ticks[paused], state.present[:, paused], state.acting[:, paused]
    state.live[paused] = False
    try:
        played = await lockstep.step()
    finally:
        state.live[paused], state.vacant[paused] = True, False
        state.ticks[paused], state.present[:, paused], state.acting[:, paused] = before
    if played.step:
        state.show_reset(paused, views)
        if tape:
            tape.skip_step(paused)
    return played
