"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import lanewise

ROOT = Path(lanewise.__file__).parent
LAYERS = [
    {"errors", "cache"},
    {"ir"},
    {"frontend", "analysis"},
    {"passes"},
    {"backend"},
    {"runtime"},
    {"types"},
    {"cuda", "warp"},
    {"check"},
    {"explain"},
    {"cli"},
    {"__init__", "__main__"},
]


def module_of(name):
    path = ROOT.parent / name.replace(".", "/")
    return next((x for x in (path.with_suffix(".py"), path / "__init__.py") if x.exists()), None)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("lanewise"):
            yield from (
                module_of(f"{node.module}.{x.name}") or module_of(node.module) for x in node.names
            )


GRAPH = {path: set(imports(path)) - {path} for path in ROOT.rglob("*.py")}


def package(path):
    return path.relative_to(ROOT).parts[0].removesuffix(".py")


def test_a_package_imports_only_from_those_below_it():
    depth = {name: number for number, layer in enumerate(LAYERS) for name in layer}
    upward = [
        f"{path.relative_to(ROOT)} imports {target.relative_to(ROOT)}"
        for path, targets in GRAPH.items()
        for target in targets
        if package(path) != package(target) and depth[package(target)] >= depth[package(path)]
    ]
    assert upward == []


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(GRAPH)
