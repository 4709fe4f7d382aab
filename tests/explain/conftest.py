import sys
from types import SimpleNamespace

import pytest

import lanewise
from benchmarks.cliffs.families import pairs
from lanewise.explain import numba_peer


@pytest.fixture(scope="session")
def kernel_of():
    """Gives a pair's kernel. One run of nvcc compiles a whole set, and Numba is not needed."""
    modules = {}

    def load(folder):
        parts = (
            f"namespace {pair.path.stem} {{\n"
            + "".join(f"#define {x} {pair.path.stem}_{x}\n" for x in ("good", "cliff"))
            + f'#include "{pair.path}"\n#undef good\n#undef cliff\n}}\n'
            for pair in pairs(folder, ["cuda/"])
        )
        return lanewise.load(source="".join(parts))

    def kernel(pair, spelling):
        if pair.language == "python":
            with pytest.MonkeyPatch.context() as patch:
                numba = SimpleNamespace(cuda=lanewise.cuda, **vars(lanewise.types))
                patch.setitem(sys.modules, "numba", numba)
                return pair.kernel(spelling)
        if pair.folder not in modules:
            modules[pair.folder] = load(pair.folder)
        return modules[pair.folder][f"{pair.path.stem}_{spelling}"]

    return kernel


@pytest.fixture
def without_numba(monkeypatch):
    monkeypatch.setattr(numba_peer, "is_installed", lambda: False)
