"""The planter's promises, shown by running the code that it writes."""

import ast
import inspect
from itertools import product
from random import Random
from types import SimpleNamespace

import pytest
from review_pb2 import CROSS_MODULE, LOGIC, STYLE

from environments.review.faults import sites
from environments.review.package import clean_package
from environments.review.planter import disguise, plant
from environments.review.refactorings import plain_name, refactorings

CLEAN = clean_package()
BASKETS = [{"tea": 1}, {"mug": 5, "tea": 1}, {"kettle": 3, "mug": 7}]  # the second fills a parcel
INPUTS = {
    "available": [4],
    "basket": BASKETS,
    "buyers": [3],
    "capacity": [20],
    "cents": [425, 5000],
    "coupon": [None, "WELCOME", "EXPIRED"],
    "discount": [500],
    "item": ["tea", "mug", "yacht"],
    "on_hand": [3, 5, 12],
    "packaging": [150],
    "parts": [3],
    "percent": [7],
    "quantity": [3, 10],
    "reserved": [2, 9],
    "shelves": BASKETS,
    "symbol": [None, "£"],
    "threshold": [5],
    "zone": ["home", "abroad", "moon"],
}


def behaviour(package):
    """Each function's results, whatever its prefix and the order of its parameters and results."""
    loaded = {}

    def load(name, *_):
        if name not in loaded:
            scope = {"__builtins__": {**__builtins__, "__import__": load}, "__name__": name}
            if name in package:
                exec(compile(package[name].tree, name, "exec"), scope)
            loaded[name] = SimpleNamespace(**scope)
        return loaded[name]

    try:
        return {
            plain_name(function.name): results(getattr(load(name), function.name))
            for name, module in package.items()
            for function in module.functions
        }
    except ImportError:
        return "cannot be imported"


def results(function):
    names = sorted(inspect.signature(function).parameters)
    found = []
    for values in product(*(INPUTS[name] for name in names)):
        try:
            result = function(**dict(zip(names, values, strict=True)))
        except Exception as error:
            result = type(error)
        found.append(sorted(result, key=repr) if isinstance(result, tuple) else result)
    return found


def with_fault(site):
    return {**CLEAN, site.module: CLEAN[site.module].edited(site.edits)}


@pytest.fixture(scope="module")
def correct():
    return behaviour(CLEAN)


@pytest.mark.parametrize(
    ("category", "at_least", "harmless"),
    [(STYLE, 100, True), (LOGIC, 100, False), (CROSS_MODULE, 50, False)],
)
def test_every_fault_changes_behaviour_unless_it_is_one_of_style(
    correct, category, at_least, harmless
):
    candidates = list(sites(CLEAN, category))
    assert len(candidates) >= at_least
    odd = [site for site in candidates if (behaviour(with_fault(site)) == correct) != harmless]
    assert odd == []


def test_a_module_with_a_cross_module_fault_is_correct_beside_other_neighbours(correct):
    changes = [change for group in refactorings(CLEAN) for change in group]
    for site in sites(CLEAN, CROSS_MODULE):
        change = next(each for each in changes if each.edits[site.module] == site.edits)
        elsewhere = {name: module.edited(change.edits[name]) for name, module in CLEAN.items()}
        assert elsewhere[site.module].source == with_fault(site)[site.module].source
        assert behaviour(elsewhere) == correct


def test_each_seed_words_the_clean_package_differently(correct):
    packages = [disguise(CLEAN, Random(seed)) for seed in range(20)]
    assert all(behaviour(package) == correct for package in packages)
    for name in CLEAN:
        assert len({package[name].source for package in packages}) >= 18


@pytest.mark.parametrize("category", [STYLE, LOGIC, CROSS_MODULE])
def test_the_seed_decides_where_faults_go_and_the_key_names_those_lines(correct, category):
    places, ever_clean = set(), set()
    for seed in range(20):
        before = disguise(CLEAN, Random(seed))
        package, faults = plant(Random(seed), [category])
        assert any(faults.values())
        assert not all(faults.values())
        assert (behaviour(package) == correct) == (category == STYLE)
        for name, module in package.items():
            ast.parse(module.source)
            keyed = {line for fault in faults[name] for line in fault.lines}
            rows = enumerate(module.lines, 1)
            changed = {line for line, text in rows if text not in before[name].lines}
            assert changed == keyed
            places.update((name, line) for line in keyed)
            if not keyed:
                ever_clean.add(name)
    assert len(places) >= 40
    assert ever_clean == set(CLEAN)
