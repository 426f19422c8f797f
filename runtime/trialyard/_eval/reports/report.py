"""`Report`: the figures, and their text."""

from trialyard._eval.reports.figures import Figures
from trialyard._eval.reports.wording import as_text


class Report(Figures):
    """The scores of one run or more. `str` gives its tables and conclusions."""

    __slots__ = ()

    def __repr__(self) -> str:
        return as_text(self)
