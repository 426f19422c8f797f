"""How far a trial, and each of its participants, has come."""

from typing import Final

# What the trial is waiting for.
QUEUED: Final = -1  # a place among the trials at play
GATHERING: Final = 0  # the actors to start
STEPPING: Final = 1  # observations
HELD: Final = 2  # the pace, or a slow reader or store, before the next tick opens
ACTING: Final = 3  # actions
CLOSING: Final = 4  # everyone to be done sending
LEAVING: Final = 5  # everyone's code to return
OVER: Final = 6

# How far one participant has come.
UNCONTACTED: Final = 0
CONTACTED: Final = 1
REACHED: Final = 2
PLAYING: Final = 3
FINISHING: Final = 4  # has had its last data
DONE: Final = 5  # will send no more
RELEASED: Final = 6
GONE: Final = 7

SENDING: Final = (PLAYING, FINISHING)
