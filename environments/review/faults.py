"""Every fault that could be planted in a package, each as edits to its clean source."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from review_pb2 import CROSS_MODULE, LOGIC, STYLE, Category

from environments.review.package import Edit, Module, Package, replace
from environments.review.refactorings import refactorings

SPARE_IMPORTS = ("copy", "json", "logging", "math", "os", "re", "sys", "time")
WRONG_OPERATORS: dict[type[ast.AST], tuple[str, ...]] = {  # the right one, then the wrong ones
    ast.Add: ("+", "-", "*"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "+", "//"),
    ast.FloorDiv: ("//", "*", "%"),
    ast.GtE: (">=", ">", "<="),
    ast.LtE: ("<=", "<", ">="),
    ast.Gt: (">", ">=", "<"),
    ast.Eq: ("==", "!="),
    ast.Is: ("is", "is not"),
    ast.NotIn: ("not in", "in"),
    ast.And: ("and", "or"),
    ast.Or: ("or", "and"),
}


@dataclass(frozen=True)
class Site:
    """One fault that a module could have. It shows on each line that it edits."""

    module: str
    edits: list[Edit]
    explanation: str

    @property
    def lines(self) -> list[int]:
        return sorted({edit.line for edit in self.edits})


def sites(package: Package, category: Category) -> Iterator[Site]:
    if category == CROSS_MODULE:
        yield from _half_refactorings(package)
        return
    mistakes = {STYLE: _style_mistakes, LOGIC: _logic_mistakes}[category]
    for module in package.values():
        for edits, explanation in mistakes(module):
            yield Site(module.name, edits, explanation)


Mistakes = Iterator[tuple[list[Edit], str]]


def _half_refactorings(package: Package) -> Iterator[Site]:
    """The caller would be right beside other neighbours, so its own text gives nothing away."""
    for group in refactorings(package):
        for change in group:
            for name, edits in change.edits.items():
                if edits and name != change.home:
                    yield Site(name, edits, change.mismatch)


def _style_mistakes(module: Module) -> Mistakes:
    for statement in module.import_statements or module.functions[:1]:
        gap = "\n" * (3 if isinstance(statement, ast.FunctionDef) else 1)
        for name in SPARE_IMPORTS:
            yield [Edit(statement.lineno, 0, 0, f"import {name}{gap}")], f"{name} is never used"
    for function in module.functions:
        yield from _camel_case(function)
        for node in ast.walk(function):
            match node:
                case ast.arg(arg=name):
                    yield [replace(node, name)], f"the parameter {name} has no annotation"
                case ast.Compare(left=left, ops=[ast.Is()]):
                    yield [module.change_operator(left, "is", "==")], "compare to None with 'is'"
                case ast.Compare(left=left, ops=[ast.NotIn()], comparators=[right]):
                    clumsy = f"not {module.text(left)} in {module.text(right)}"
                    yield [replace(node, clumsy)], "write 'x not in y', not 'not x in y'"
                case ast.ExceptHandler(type=ast.Name(id=name, col_offset=start)):
                    edit = Edit(node.lineno, start - 1, start + len(name), "")
                    yield [edit], f"a bare 'except' catches more than the {name} it is meant for"


def _camel_case(function: ast.FunctionDef) -> Mistakes:
    names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    for local in sorted({node.id for node in names if isinstance(node.ctx, ast.Store)}):
        first, *rest = local.split("_")
        if rest:
            camel = first + "".join(map(str.title, rest))
            edits = [replace(node, camel) for node in names if node.id == local]
            yield edits, f"{camel} should be {local}"


def _logic_mistakes(module: Module) -> Mistakes:
    for function in module.functions:
        yield from _wrong_parameters(function)
        for node in (node for statement in function.body for node in ast.walk(statement)):
            match node:
                case (
                    ast.BinOp(left=left, op=operator)
                    | ast.Compare(left=left, ops=[operator])
                    | ast.BoolOp(values=[left, _], op=operator)
                ) if type(operator) in WRONG_OPERATORS:
                    right, *wrong = WRONG_OPERATORS[type(operator)]
                    for symbol in wrong:
                        edit = module.change_operator(left, right, symbol)
                        yield [edit], f"'{symbol}' should be '{right}'"
                case ast.AugAssign(target=target, op=ast.Add()):
                    for symbol in ("=", "-="):
                        edit = module.change_operator(target, "+=", symbol)
                        yield [edit], f"'{symbol}' should be '+='"
                case ast.Name(id="min" | "max" as name):
                    other = "max" if name == "min" else "min"
                    yield [replace(node, other)], f"'{other}' should be '{name}'"
                case ast.Return(value=ast.Call() | ast.BinOp() as value):
                    yield [replace(node, module.text(value))], "the result is never returned"


def _wrong_parameters(function: ast.FunctionDef) -> Mistakes:
    types = {each.arg: ast.dump(each.annotation) for each in function.args.args if each.annotation}
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and node.id in types:
            for other in types:
                if other != node.id and types[other] == types[node.id]:
                    yield [replace(node, other)], f"'{other}' should be '{node.id}'"
