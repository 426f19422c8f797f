"""Draws one trial's version of the package, and the faults in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from review_pb2 import Category

from environments.review.faults import Site, sites
from environments.review.package import Module, Package, clean_package
from environments.review.refactorings import refactorings

MOST_FAULTS = 2  # in one module


@dataclass(frozen=True)
class Fault:
    category: Category
    lines: list[int]
    """A flag on any of them finds it."""
    explanation: str


def plant(rng: Random, categories: Sequence[Category]) -> tuple[Package, dict[str, list[Fault]]]:
    """The package and each module's faults. Some modules get faults, and some stay clean."""
    package = dict(disguise(clean_package(), rng))
    candidates: dict[str, dict[Category, list[Site]]] = {}
    for category in categories:
        for site in sites(package, category):
            candidates.setdefault(site.module, {}).setdefault(category, []).append(site)

    faults: dict[str, list[Fault]] = {name: [] for name in package}
    for name in rng.sample(sorted(candidates), rng.randint(2, len(candidates) - 1)):
        package[name], faults[name] = _spoil(package[name], candidates[name], rng)
    return package, faults


def disguise(package: Package, rng: Random) -> Package:
    """The same behaviour in other words, so that there is no clean text to learn by heart."""
    changes = [rng.choice([None, *group]) for group in refactorings(package)]
    disguised = {}
    for name, module in package.items():
        edits = [edit for change in changes if change for edit in change.edits[name]]
        head, *functions = module.edited(edits).source.rstrip().split("\n\n\n")
        rng.shuffle(functions)
        disguised[name] = Module(name, "\n\n\n".join([head, *functions]) + "\n")
    return disguised


def _spoil(
    module: Module, candidates: dict[Category, list[Site]], rng: Random
) -> tuple[Module, list[Fault]]:
    chosen: list[tuple[Category, Site]] = []
    taken: set[int] = set()
    for _ in range(rng.randint(1, MOST_FAULTS)):
        category = rng.choice(list(candidates))
        if free := [site for site in candidates[category] if taken.isdisjoint(site.lines)]:
            site = rng.choice(free)
            chosen.append((category, site))
            taken.update(_reach(module, site))

    edits = [edit for _, site in chosen for edit in site.edits]

    def moved(line: int) -> int:
        return line + sum(edit.text.count("\n") for edit in edits if edit.line < line)

    return module.edited(edits), [
        Fault(category, [moved(line) for line in site.lines], site.explanation)
        for category, site in chosen
    ]


def _reach(module: Module, site: Site) -> set[int]:
    """Its lines and their whole functions, where a second fault might undo the first."""
    lines = set(site.lines)
    for function in module.functions:
        body = range(function.lineno, (function.end_lineno or function.lineno) + 1)
        if not lines.isdisjoint(body):
            lines.update(body)
    return lines
