"""The threads that environment instances run on."""

from trialyard._base.limits import Limits
from trialyard._base.threads import CallThread, check_room


class InstanceThread:
    """A thread that runs one or more instances, and ends when the last has left."""

    def __init__(self, target: str, limits: Limits) -> None:
        check_room(target, limits)
        self.calls = CallThread(target)
        self.instances = 0
        self._target = target
        self._may_be_stuck = False

    def leave(self, sound: bool) -> None:
        self.instances -= 1
        self._may_be_stuck |= not sound
        if self.instances:
            return
        if self._may_be_stuck:
            self.calls.abandon(self._target)
        else:
            self.calls.stop()
