"""Keeps the package readable. Which package may import which is checked by import-linter."""

import ast
import re
import sys
from collections import defaultdict

from processes import ROOT

PACKAGE = ROOT / "runtime" / "trialyard"
MODULES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text())
    for path in sorted(PACKAGE.rglob("*.py"))
    if not {"_wire", "_starters"} & set(path.parts)
}


def nodes(kind):
    for path, tree in MODULES.items():
        for node in ast.walk(tree):
            if isinstance(node, kind):
                yield path, node


def package_of(path):
    return path.parts[0]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_names():
    """For each private name, the packages that define it, as a member or in a module."""
    packages = defaultdict(set)
    for path, node in nodes((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        packages[node.name].add(package_of(path))
    for path, node in nodes(ast.Name):
        if isinstance(node.ctx, ast.Store):
            packages[node.id].add(package_of(path))
    for path, node in nodes(ast.Attribute):
        if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            packages[node.attr].add(package_of(path))
    return {name: found for name, found in packages.items() if is_private(name)}


def test_no_module_uses_the_private_attributes_of_another_package():
    """Without types to go by, an attribute is taken to belong to the packages that define it."""
    owners = private_names()
    used = [
        f"{path}:{node.lineno} uses {ast.unparse(node)}"
        for path, node in nodes(ast.Attribute)
        if node.attr in owners and package_of(path) not in owners[node.attr]
        if ast.unparse(node.value) not in sys.stdlib_module_names
    ]
    assert not used, "\n".join(used)


def test_no_module_imports_the_private_names_of_another_package():
    imported = [
        f"{path}:{node.lineno} imports {alias.name}"
        for path, node in nodes(ast.ImportFrom)
        if (source := re.match(r"trialyard\.(\w+)", node.module or ""))
        and source[1] != package_of(path)
        for alias in node.names
        if is_private(alias.name)
    ]
    assert not imported, "\n".join(imported)


def test_every_module_and_class_has_a_docstring():
    bare = [
        f"{path} {getattr(node, 'name', '')}"
        for path, node in nodes((ast.Module, ast.ClassDef))
        if not ast.get_docstring(node)
    ]
    assert not bare, "\n".join(bare)


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path, node in nodes(ast.ClassDef):
        places[node.name.lstrip("_")].append(str(path))
    shared = [f"{name}: {', '.join(paths)}" for name, paths in places.items() if len(paths) > 1]
    assert not shared, "\n".join(shared)
