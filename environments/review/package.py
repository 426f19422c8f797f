"""The package under review as parsed source, its import graph, and edits to it."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True, order=True)
class Edit:
    """New text for a stretch of one line. Columns count bytes, as `ast` does."""

    line: int
    start: int
    end: int
    text: str


class Module:
    def __init__(self, name: str, source: str) -> None:
        self.name = name
        self.source = source
        self.lines = source.splitlines()
        self.tree = ast.parse(source, f"{name}.py")
        self.functions = [node for node in self.tree.body if isinstance(node, ast.FunctionDef)]
        self.import_statements = [
            node for node in self.tree.body if isinstance(node, ast.ImportFrom) and node.level
        ]
        self.imports = sorted({node.module for node in self.import_statements if node.module})

    def numbered(self) -> str:
        rows = (f"{number:>2} | {line}".rstrip() for number, line in enumerate(self.lines, 1))
        return "\n".join(rows)

    def text(self, node: ast.expr | ast.arg) -> str:
        return self.lines[node.lineno - 1].encode()[node.col_offset : node.end_col_offset].decode()

    def swap(self, one: ast.expr | ast.arg, other: ast.expr | ast.arg) -> list[Edit]:
        return [replace(one, self.text(other)), replace(other, self.text(one))]

    def change_operator(self, left: ast.expr, old: str, new: str) -> Edit:
        """For the operator that follows this operand."""
        start = self.lines[left.lineno - 1].encode().index(old.encode(), left.end_col_offset)
        return Edit(left.lineno, start, start + len(old), new)

    def edited(self, edits: Iterable[Edit]) -> "Module":
        """The edits must not overlap."""
        rows = self.source.encode().splitlines(keepends=True)
        for edit in sorted(edits, reverse=True):
            row = rows[edit.line - 1]
            rows[edit.line - 1] = row[: edit.start] + edit.text.encode() + row[edit.end :]
        return Module(self.name, b"".join(rows).decode())


Package = Mapping[str, Module]


@cache
def clean_package() -> Package:
    files = sorted((Path(__file__).parent / "shop").glob("[!_]*.py"))
    return {file.stem: Module(file.stem, file.read_text(encoding="utf-8")) for file in files}


def imported_by(package: Package, name: str) -> list[str]:
    return [module.name for module in package.values() if name in module.imports]


def replace(node: ast.expr | ast.stmt | ast.arg | ast.alias, text: str) -> Edit:
    if node.end_lineno != node.lineno or node.end_col_offset is None:
        raise ValueError(f"Only code on one line can be edited. Rewrite `{ast.unparse(node)}`.")
    return Edit(node.lineno, node.col_offset, node.end_col_offset, text)
