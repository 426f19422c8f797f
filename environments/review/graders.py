"""Reward and written feedback for each thing that a reviewer can do to one module."""

from dataclasses import dataclass, field
from typing import NamedTuple

from review_pb2 import APPROVE, REQUEST_CHANGES, Action

from environments.review.package import Module
from environments.review.planter import Fault

ACTIONS_PER_MODULE = 12

FOUND = 1.0
FALSE_FLAG = -0.5
REPEATED_FLAG = -0.5
RIGHT_VERDICT = 0.5
WRONG_VERDICT = -0.5
WASTED_ACTION = -0.1


class Grade(NamedTuple):
    reward: float
    feedback: str


@dataclass
class ModuleReview:
    """The review of one module, up to its verdict. Feedback never places a fault not yet found."""

    module: Module
    neighbours: list[str]
    faults: list[Fault]
    read: list[str] = field(default_factory=list)
    flagged: list[int] = field(default_factory=list)
    found: list[Fault] = field(default_factory=list)
    actions_left: int = ACTIONS_PER_MODULE
    closed: bool = False

    def grade(self, action: Action) -> tuple[dict[str, float], str]:
        """The rewards for an action, by part, and the feedback on it."""
        self.actions_left -= 1
        if action.verdict in (APPROVE, REQUEST_CHANGES):
            self.closed = True
            grade = self._approval() if action.verdict == APPROVE else self._request_for_changes()
            return {"verdicts": grade.reward}, grade.feedback
        if action.HasField("flag_line"):
            grade = self._flag(action.flag_line)
        elif action.HasField("read_neighbour"):
            grade = self._reading(module_name(action.read_neighbour))
        else:
            kinds = "read_neighbour, flag_line, or a verdict of APPROVE or REQUEST_CHANGES"
            grade = Grade(WASTED_ACTION, f"An action needs one of {kinds}.")
        rewards = {"flags" if action.HasField("flag_line") else "waste": grade.reward}
        if self.actions_left:
            return rewards, grade.feedback
        self.closed = True
        late = f"You ran out of actions for {self.module.name} before giving a verdict."
        return rewards | {"verdicts": WRONG_VERDICT}, f"{grade.feedback} {late}"

    def _flag(self, line: int) -> Grade:
        last = len(self.module.lines)
        if not 1 <= line <= last:
            return Grade(
                FALSE_FLAG, f"There is no line {line}: {self.module.name} has 1 to {last}."
            )
        if line in self.flagged:
            return Grade(REPEATED_FLAG, f"You have already flagged line {line}.")
        self.flagged.append(line)
        fault = next((fault for fault in self.faults if line in fault.lines), None)
        if fault is None:
            return Grade(FALSE_FLAG, f"Nothing is wrong with line {line}.")
        if fault in self.found:
            return Grade(REPEATED_FLAG, f"Line {line} has a fault that you have already flagged.")
        self.found.append(fault)
        return Grade(FOUND, f"Right, line {line} has a fault: {fault.explanation}.")

    def _reading(self, name: str) -> Grade:
        if name not in self.neighbours:
            known = ", ".join(self.neighbours)
            problem = f"{self.module.name} has no neighbour {name[:40]!r}"
            return Grade(WASTED_ACTION, f"{problem}. Its neighbours are {known}.")
        if name in self.read:
            return Grade(WASTED_ACTION, f"You already have the source of {name}.")
        self.read.append(name)
        return Grade(0.0, f"The source of {name} is now under 'neighbours'.")

    def _approval(self) -> Grade:
        if self.faults:
            return Grade(WRONG_VERDICT, f"{self.module.name} needed changes. {self._tally()}")
        return Grade(RIGHT_VERDICT, f"Right, {self.module.name} was clean.")

    def _request_for_changes(self) -> Grade:
        name = self.module.name
        if not self.faults:
            return Grade(WRONG_VERDICT, f"{name} was clean, and needed no changes.")
        if not self.found:
            return Grade(0.0, f"{name} needed changes, but you did not say where. {self._tally()}")
        return Grade(RIGHT_VERDICT, f"Right, {name} needed changes. {self._tally()}")

    def _tally(self) -> str:
        return f"Faults found: {len(self.found)} of {len(self.faults)}."


def module_name(written: str) -> str:
    """People and models also write `Money`, `money.py`, `.money` or `shop.money`."""
    return written.strip().lower().removesuffix(".py").removeprefix("shop").lstrip("./") or written
