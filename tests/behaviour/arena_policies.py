import asyncio
import threading
import time
from pathlib import Path

from arena_pb2 import Move
from arena_scripts import PATIENCE, raise_flag, save

import trialyard


@trialyard.policy
def doubler(observation):
    return Move(number=2 * observation.number)


@trialyard.policy
async def async_doubler(observation):
    await asyncio.sleep(0)
    return Move(number=2 * observation.number), {"log_probability": -0.5}


def write_entry(observation, session):
    session.memory.setdefault("diary", []).append(
        {
            "number": observation.number,
            "reward": session.reward,
            "views": [view.observation.number for view in session.views],
            "senders": [message.sender_name for message in session.messages],
            "info": session.info,
            "choices": session.choices,
        }
    )


def close_diary(observation, session):
    write_entry(observation, session)
    save(session, session.memory["diary"])


@trialyard.policy(on_end=close_diary)
def diarist(observation, session):
    write_entry(observation, session)
    return Move()


@trialyard.policy
def forgetful(observation):
    Move(number=observation.number)


@trialyard.policy
def blocker(observation, session):
    """Blocks until a coroutine of the same process has run."""
    raise_flag(session, "blocking")
    limit = time.monotonic() + PATIENCE
    while not Path(session.config.folder, "the loop ran").exists() and time.monotonic() < limit:
        time.sleep(0.003)
    return Move(number=int(threading.current_thread() is not threading.main_thread()))
