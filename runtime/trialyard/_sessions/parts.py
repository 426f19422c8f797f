"""The checks of `add_reward(part=...)`."""

from trialyard._base.errors import UsageError
from trialyard._base.limits import PART_CHARACTERS
from trialyard._base.logs import warn_once
from trialyard._core.rewards import COACH_PART, is_part_name
from trialyard._sessions.ports import SessionInit


class PartNames:
    """The names of the parts that one participant has sent in its trial."""

    def __init__(self, init: SessionInit) -> None:
        self._init = init
        self._used: set[str] = set()

    def checked(self, part: object) -> str:
        """Count the name as used and return it, or raise `UsageError`."""
        if type(part) is str and part in self._used:
            return part
        name, limit = part_name(part), self._init.limits.parts
        if name == COACH_PART:
            raise UsageError(f'The part "{name}" is reserved for coaches. Choose another name.')
        if name not in self._used and len(self._used) >= limit.value:
            raise UsageError(
                f'The rewards of a trial may have {limit} different parts, and "{name}" is one '
                "more. A part names a kind of reward: put details in user_data."
            )
        if not self._init.past_release_1:
            warn_once(
                "The orchestrator is Cogment's or of an earlier release, and does not know the "
                "names of rewards' parts. The rewards count without them."
            )
        self._used.add(name)
        return name


def part_name(part: object) -> str:
    """Return a part's name as plain text, or raise `UsageError`."""
    if not (isinstance(part, str) and is_part_name(part)):
        raise UsageError(
            f"A reward's part is a name of 1 to {PART_CHARACTERS} printable characters, such as "
            f'"style", not {part!r:.80}.'
        )
    return str.__str__(part)  # an enum's member gives its value
