"""The workloads are clean, and none is without any one of its barriers."""

import inspect
import runpy
from pathlib import Path

import pytest

import lanewise
from benchmarks.workloads import python_kernels
from benchmarks.workloads.cases import CASES
from tests.check.marked import findings

PYTHON_SOURCE = Path(python_kernels.__file__)
BARRIERS = {".py": "cuda.syncthreads()", ".cu": "__syncthreads()"}
NOTHING = {".py": "pass", ".cu": ""}

# For each barrier in order, some text from the lines of the two accesses that it keeps apart.
KEPT_APART = {
    ("reduce_tree", ".py"): [("partial[t] = x", "+= partial"), ("+= partial", "+= partial")],
    ("transpose", ".py"): [("= source", "= tile[")],
    ("matmul_regtile", ".py"): [("= a[", "= a_tile["), ("= a_tile[", "= a[")],
    ("nbody", ".py"): [("= bodies[start", "= tile[k"), ("= tile[k", "= bodies[start")],
    ("histogram", ".py"): [("] = 0", "add(counts"), ("add(counts", "add(bins")],
    ("reduce_tree", ".cu"): [("partial[t] = i", "+= partial"), ("+= partial", "+= partial")],
    ("transpose", ".cu"): [("= in[", "= tile[")],
    ("matmul_regtile", ".cu"): [("= a4.x", "= As["), ("= As[", "= a4.x")],
    ("nbody", ".cu"): [("? bodies[j]", "= tile[k]"), ("= tile[k]", "? bodies[j]")],
    ("histogram", ".cu"): [("] = 0", "Add(&counts"), ("Add(&counts", "Add(&bins")],
}


def kernel_of(case, path):
    if path.suffix == ".cu":
        return lanewise.load(path)[case.entry]
    return runpy.run_path(str(path))[case.name]


def check(case, path):
    arguments = case.arguments(case.small)
    expected = case.reference(*arguments)
    found = findings(kernel_of(case, path)[case.grid(case.small), case.block], *arguments)
    return found, case.accepts(arguments, expected)


def barriers():
    for case in CASES:
        python = inspect.getsourcelines(getattr(python_kernels, case.name).py_func)
        cuda = case.source.read_text().split("\n"), 1
        for path, (lines, first) in (PYTHON_SOURCE, python), (case.source, cuda):
            numbers = [n for n, line in enumerate(lines, first) if BARRIERS[path.suffix] in line]
            for order, number in enumerate(numbers):
                texts = KEPT_APART[case.name, path.suffix][order]
                yield pytest.param(
                    case, path, number, texts, id=f"{case.name}{path.suffix}-{order}"
                )


@pytest.mark.parametrize("language", ["python", "cuda"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_workload_is_clean_and_right(case, language):
    assert check(case, PYTHON_SOURCE if language == "python" else case.source) == ((), True)


@pytest.mark.parametrize(("case", "path", "number", "texts"), list(barriers()))
def test_a_deleted_barrier_is_a_race_of_what_it_kept_apart(case, path, number, texts, tmp_path):
    lines = path.read_text().split("\n")
    lines[number - 1] = lines[number - 1].replace(BARRIERS[path.suffix], NOTHING[path.suffix])
    (edited := tmp_path / path.name).write_text("\n".join(lines))
    found, _ = check(case, edited)
    races = [[lines[act.location.line - 1] for act in x.acts] for x in found if x.kind == "race"]
    assert any(texts[0] in a and texts[1] in b for race in races for a, b in (race, race[::-1]))
