"""A code reviewer made of rules. It knows nothing but its observation, which it parses."""

import ast
from collections.abc import Iterator

from review_pb2 import APPROVE, REQUEST_CHANGES, Action, Observation

import trialyard

Findings = Iterator[tuple[int, str]]
"""Each a line, and what is wrong with it."""

BOUNDS = {"at least": ast.GtE, "at most": ast.LtE}
ORDERINGS = (ast.Gt, ast.GtE, ast.Lt, ast.LtE)


@trialyard.policy
def rule_based(observation: Observation) -> Action:
    """Reads what the module imports, flags what its rules find, then gives a verdict."""
    neighbours = {each.module: parse(each.source) for each in observation.neighbours}
    if observation.actions_left > 1:
        for name in observation.imports:
            if name not in neighbours:
                return Action(read_neighbour=name)
        for line, comment in findings(parse(observation.source), neighbours):
            if line not in observation.flagged_lines:
                return Action(flag_line=line, comment=comment)
    return Action(verdict=REQUEST_CHANGES if observation.faults_found else APPROVE)


def parse(numbered: str) -> ast.Module:
    return ast.parse("\n".join(row.partition("|")[2][1:] for row in numbered.splitlines()))


def findings(module: ast.Module, neighbours: dict[str, ast.Module]) -> Findings:
    yield from unused_imports(module)
    yield from mismatches(module, neighbours)
    for function in functions(module).values():
        yield from style(function)
        yield from logic(function)


def unused_imports(module: ast.Module) -> Findings:
    used = {name.id for name in names(module, ast.Load)}
    for node in ast.walk(module):
        if isinstance(node, ast.alias) and (node.asname or node.name).partition(".")[0] not in used:
            yield node.lineno, f"{node.name} is imported but never used."


def style(function: ast.FunctionDef) -> Findings:
    first_lines = {name.id: name.lineno for name in reversed(names(function, ast.Store))}
    for name, line in first_lines.items():
        if not name.islower():
            yield line, f"{name} is not in snake_case."
    for node in ast.walk(function):
        match node:
            case ast.arg(annotation=None):
                yield node.lineno, f"{node.arg} has no annotation."
            case ast.ExceptHandler(type=None):
                yield node.lineno, "A bare except hides other errors."
            case ast.Compare(ops=[ast.Eq() | ast.NotEq()], comparators=[ast.Constant(value=None)]):
                yield node.lineno, "Compare to None with `is`."
            case ast.UnaryOp(op=ast.Not(), operand=ast.Compare(ops=[ast.In()])):
                yield node.lineno, "Write `not in`."


def logic(function: ast.FunctionDef) -> Findings:
    promise = ast.get_docstring(function) or ""
    used = {name.id for name in names(function, ast.Load)}
    unused = [each.arg for each in function.args.args if each.arg not in used]
    for node in ast.walk(function):
        match node:
            case ast.Expr(value=ast.BinOp()):
                yield node.lineno, "This value is thrown away."
            case ast.Expr(value=ast.Call()) if function.returns and node is function.body[-1]:
                yield node.lineno, "The function ends without returning its result."
            case ast.For():
                yield from overwritten_totals(function, node)
            case ast.Compare(ops=[operator]) if isinstance(operator, ORDERINGS):
                for words, expected in BOUNDS.items():
                    if words in promise and not isinstance(operator, expected):
                        yield node.lineno, f'The docstring says "{words}".'
            case ast.Call(func=ast.Name(id="min")) if "never below" in promise:
                yield node.lineno, "A lower limit takes max, not min."
            case (
                ast.BinOp(left=ast.Name(id=one), right=ast.Name(id=other))
                | ast.Call(args=[ast.Name(id=one), ast.Name(id=other)])
            ) if one == other and unused:
                yield node.lineno, f"{one} is used twice, and {unused[0]} never."


def overwritten_totals(function: ast.FunctionDef, loop: ast.For) -> Findings:
    set_before = {name.id for name in names(function, ast.Store) if name.lineno < loop.lineno}
    read_inside = {name.id for name in names(loop, ast.Load)}
    for statement in loop.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) if name in set_before - read_inside:
                yield statement.lineno, f"Each turn of the loop overwrites {name}."


def mismatches(module: ast.Module, neighbours: dict[str, ast.Module]) -> Findings:
    imported: dict[str, ast.FunctionDef] = {}
    for statement in module.body:
        if isinstance(statement, ast.ImportFrom) and statement.module in neighbours:
            home = neighbours[statement.module]
            defined = functions(home)
            for alias in statement.names:
                if alias.name in defined:
                    imported[alias.asname or alias.name] = defined[alias.name]
                elif alias.name not in {name.id for name in names(home, ast.Store)}:
                    yield alias.lineno, f"{statement.module} does not define {alias.name}."
    for node in ast.walk(module):
        match node:
            case ast.Call(func=ast.Name(id=name), args=given) if name in imported:
                expected = [each.arg for each in imported[name].args.args]
                if out_of_order(given, expected):
                    yield node.lineno, f"{name} takes {', '.join(expected)}, in that order."
            case ast.Assign(
                targets=[ast.Tuple(elts=given)], value=ast.Call(func=ast.Name(id=name))
            ) if name in imported:
                expected = result_names(imported[name])
                if out_of_order(given, expected):
                    yield node.lineno, f"{name} returns {', '.join(expected)}, in that order."


def out_of_order(given: list[ast.expr], expected: list[str]) -> bool:
    """Whether a variable stands in one place but has the name of another."""
    written = map(ast.unparse, given)
    return any(
        name != due and name in expected for name, due in zip(written, expected, strict=False)
    )


def result_names(function: ast.FunctionDef) -> list[str]:
    match function.body[-1]:
        case ast.Return(value=ast.Tuple(elts=results)):
            return list(map(ast.unparse, results))
    return []


def functions(module: ast.Module) -> dict[str, ast.FunctionDef]:
    return {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}


def names(tree: ast.AST, context: type[ast.expr_context]) -> list[ast.Name]:
    return [
        node for node in ast.walk(tree) if isinstance(node, ast.Name) and type(node.ctx) is context
    ]
