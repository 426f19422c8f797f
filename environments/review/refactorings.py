"""Changes to a function's interface that are harmless if every module makes them."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from environments.review.package import Edit, Module, Package, replace

PREFIXES = ("", "get_", "find_", "compute_")


@dataclass(frozen=True)
class Refactoring:
    home: str
    """The module that defines the function."""
    edits: dict[str, list[Edit]]
    """By module."""
    mismatch: str
    """What is wrong with a caller that makes the change alone."""


def refactorings(package: Package) -> Iterator[list[Refactoring]]:
    """Groups of alternatives. One from each group can be made at the same time."""
    nodes = {module: list(ast.walk(module.tree)) for module in package.values()}
    for home in package.values():
        for function in home.functions:
            uses = {
                module: [node for node in found if _uses(node, function.name)]
                for module, found in nodes.items()
            }
            for alternatives in (_renames, _parameter_swaps, _result_swaps):
                if group := list(alternatives(home, function, uses)):
                    yield group


def plain_name(name: str) -> str:
    head, underscore, rest = name.partition("_")
    return rest if head + underscore in PREFIXES else name


Uses = dict[Module, list[ast.AST]]


def _uses(node: ast.AST, function: str) -> bool:
    match node:
        case (
            ast.alias(name=name)
            | ast.Call(func=ast.Name(id=name))
            | ast.Assign(value=ast.Call(func=ast.Name(id=name)))
        ):
            return name == function
    return False


def _renames(home: Module, function: ast.FunctionDef, uses: Uses) -> Iterator[Refactoring]:
    for prefix in PREFIXES:
        name = prefix + plain_name(function.name)
        if name == function.name:
            continue
        edits = {
            module.name: [
                replace(node.func if isinstance(node, ast.Call) else node, name)
                for node in nodes
                if isinstance(node, ast.Call | ast.alias)
            ]
            for module, nodes in uses.items()
        }
        start = function.col_offset + len("def ")
        edits[home.name].append(Edit(function.lineno, start, start + len(function.name), name))
        yield Refactoring(home.name, edits, f"{home.name} has no {name}: it is {function.name}")


def _parameter_swaps(home: Module, function: ast.FunctionDef, uses: Uses) -> Iterator[Refactoring]:
    parameters = function.args.args
    order = ", ".join(parameter.arg for parameter in parameters)
    for one, other in combinations(range(len(parameters)), 2):
        edits = {
            module.name: [
                edit
                for node in nodes
                if isinstance(node, ast.Call)
                for edit in module.swap(node.args[one], node.args[other])
            ]
            for module, nodes in uses.items()
        }
        edits[home.name] += home.swap(parameters[one], parameters[other])
        yield Refactoring(home.name, edits, f"{function.name} takes {order}, in that order")


def _result_swaps(home: Module, function: ast.FunctionDef, uses: Uses) -> Iterator[Refactoring]:
    match function.body[-1]:
        case ast.Return(value=ast.Tuple(elts=[first, second])):
            edits = {
                module.name: [
                    edit
                    for node in nodes
                    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple)
                    for edit in module.swap(*node.targets[0].elts)
                ]
                for module, nodes in uses.items()
            }
            edits[home.name] += home.swap(first, second)
            order = f"{home.text(first)}, {home.text(second)}"
            yield Refactoring(home.name, edits, f"{function.name} returns {order}, in that order")
