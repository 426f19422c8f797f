"""Bounds that keep one participant from exhausting a process."""

SENDS_PER_TICK = 10_000
"""Rewards and messages from one participant."""
UNREAD_EVENTS = 1_000
"""Beyond this backlog, a participant's trial waits for it before the next tick."""
SIGNALS_PER_TICK = 1_000
SIGNAL_BYTES = 64 * 2**10
"""Each of one signal's text, source and data."""
UNREAD_SIGNALS = 10_000
"""An actor that is shown nothing, or reads nothing, keeps only the latest."""
TICKS_ASKED_AHEAD = 1_000
WARNINGS_PER_TRIAL = 20
ABANDONED_THREADS = 64
"""For one implementation: threads still stuck in a call that its trial gave up on."""
MAX_SEED = 2**63 - 1
MESSAGE_BYTES = 256 * 2**20
"""One gRPC message, and so one set of observations."""
MODEL_BYTES = 250 * 2**20
"""One version of a published model, which travels as one message."""
SECONDS_TO_HEAR = 10.0
"""How long `publish` waits for a peer. A later one still hears before its next observation."""
PICTURE_BYTES = 4 * 2**20
SECONDS_TO_DRAW = 5.0
