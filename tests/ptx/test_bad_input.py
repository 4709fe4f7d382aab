"""Whatever is wrong with a file, the error is ours and says where."""

import contextlib
import random
import re
import sys

import numpy as np
import pytest
from property.mutation import mutated
from property.oracle import seeds
from ptx.support import HEADER, kernel, module, ptx

import lanewise
from lanewise import CompileError
from lanewise.frontend.cxx import Flavour
from lanewise.ir.verifier import verify
from lanewise.runtime.arguments import type_of
from lanewise.runtime.variants import Setting

STORE = "__global__ void k(int* x) { *x = VALUE; }\n"


def stored(loaded):
    x = np.zeros(1, np.int32)
    loaded["k"][1, 1](x)
    return x[0]


def test_a_cxx_error_shows_the_compilers_message():
    with pytest.raises(CompileError, match='identifier "VALUE" is undefined') as caught:
        lanewise.load(source=f"\n\n{STORE}")
    assert caught.value.location.line == 3 and STORE.strip() in str(caught.value)


def test_a_missing_header_is_named():
    with pytest.raises(CompileError, match=r"absent\.h") as caught:
        lanewise.load(source='\n#include "absent.h"')
    assert caught.value.location.line == 2


def test_a_missing_nvcc_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [])
    for name in "PATH", "CUDA_HOME":
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(CompileError, match=re.escape('pip install "lanewise[cuda]"')):
        lanewise.load(source=STORE)


def test_a_missing_host_compiler_names_its_package(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CompileError, match=re.escape("apt install g++")):
        lanewise.load(source=STORE)


def test_awkward_files_load_like_any_other(tmp_path):
    folder = tmp_path / "mes $données (1)"
    (folder / "in clude").mkdir(parents=True)
    (folder / "beside.h").write_text("#define A 1\n")
    (folder / "in clude" / "apart.h").write_text("#define B 20\n")
    text = f'\ufeff// größer 大\n#include "beside.h"\n#include <apart.h>\n{STORE}'
    path = folder / "it's `a` kernel.cu"
    path.write_bytes(text.replace("\n", "\r\n").encode() + b"// \xe9\xff")
    defines = {"VALUE": 'A + B + C + sizeof("$(x); y")'}
    loaded = lanewise.load(path, includes=folder / "in clude", defines=defines, flags="-DC=300")
    assert stored(loaded) == 329
    with pytest.raises(lanewise.KernelError) as caught:
        loaded["k"][1, 1](np.zeros(0, np.int32))
    assert caught.value.location == (str(path), 4)
    path.write_text("It has changed since.")
    assert "329" in loaded["k"][1, 1].compile(np.zeros(1, np.int32), target="sm_90").asm


def test_the_cache_notices_a_changed_header(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path / "cache"))
    (path := tmp_path / "k.cu").write_text(f'#include "value.h"\n{STORE}')
    for value in 1, 2:
        (tmp_path / "value.h").write_text(f"#define VALUE {value}\n")
        assert stored(lanewise.load(path)) == value
    monkeypatch.setattr("lanewise.frontend.cxx.sources.run_nvcc", None)
    assert stored(lanewise.load(path)) == 2


def test_awkward_ptx_loads_like_any_other(tmp_path):
    text = "\ufeff/* größer */\n" + ptx("st.global.b32 [x], 1 << 2 | 1; // 大", "x")
    (path := tmp_path / "a b.ptx").write_bytes(text.replace("\n", "\r\n").encode())
    assert stored(lanewise.load(path)) == 5


def test_a_source_may_declare_the_math_functions_itself():
    source = 'extern "C" __device__ float expf(float) noexcept;\n' + STORE
    assert stored(lanewise.load(source=source, defines=["VALUE=expf(*x + 2)"])) == 7


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either a path or"),
        ({"path": "absent.cu"}, "cannot read the file"),
        ({"path": STORE}, "source="),
        ({"source": STORE, "defines": {"A": "1\n#error"}}, "cannot be defined"),
        ({"source": STORE, "flags": ["--no-such-flag"]}, "no-such-flag"),
        ({"source": STORE, "flags": ["-include", "$HOME.h"]}, "a shell would change"),
        ({"source": STORE, "flags": "'"}, "flags"),
    ],
)
def test_wrong_calls_of_load(given, message):
    with pytest.raises(CompileError, match=message):
        lanewise.load(**given)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("add.s32 t, t t;", "expected `;`"),
        ("add.s32 t, t;", "an operand is missing"),
        ("add.s32 t, t, nobody;", "`nobody` is not declared"),
        ("add.s32 5, t, t;", "not a declared register"),
        ("bra NOWHERE;", "names no label"),
        ("@t ret;", "a number for a predicate"),
        ("mov.b32 t, 1 / 0;", "has no value"),
        (".shared .b8 s[-1];", "impossible size"),
        ("call absent;", "`absent` is called but not defined"),
        ("vadd4.u32.u32.u32 t, t, t, t;", "`vadd4.u32.u32.u32` is not supported"),
        ("add.odd.s32 t, t, t;", "`add.odd.s32` is not supported"),
        ("mov.u32 t, %clusterid.x;", "`%clusterid.x` is not supported"),
    ],
)
def test_a_bad_line_of_ptx_is_named(line, message):
    with pytest.raises(CompileError, match=message) as caught:
        kernel(line)[1, 1]()
    assert caught.value.location.line == HEADER.count("\n") + 2


def test_truncated_ptx_gets_its_last_line():
    text = ptx(".shared .b32 s[4];\nL: ld.shared.v2.b32 {t, t_}, [s+8];\n/* note */ bra L;", "x")
    for end in range(len(HEADER) + 1, len(text) - 1):
        with pytest.raises(CompileError, match="malformed PTX") as caught:
            lanewise.load(source=text[:end])
        assert caught.value.location.line == text[:end].rstrip().count("\n") + 1


@pytest.mark.parametrize(
    "text", ["{" * 10**5, "mov.b32 t, " + "(" * 10**5, "/*" * 10**5, '"' * 10**5]
)
def test_endless_nesting_is_refused(text):
    with pytest.raises(CompileError, match="malformed PTX"):
        kernel(text)


def pieces_of_real_ptx():
    """Each kernel that nvcc made of two files, with all that stands outside kernels."""
    for name in "language.cu", "libraries.cu":
        text, _ = module(name)._origin.compile(Flavour.LIGHT)
        text = re.sub(r"(?m)^[ \t]*(\.loc\b|//).*\n|(?s:\.section.*)", "", text)
        entry = re.compile(r"^(?:\.\w+ )?\.entry.*?\n\n}\n", re.MULTILINE | re.DOTALL)
        if name == "language.cu":
            yield from (entry.sub("", text) + x for x in entry.findall(text) if len(x) < 4000)
        else:
            yield from (HEADER + x for x in entry.findall(text) if len(x) < 9000)


def imported(text, target):
    loaded = lanewise.load(source=text)
    for made in loaded._kernels.values():
        arguments = [np.zeros(x.size, "u1") if x.kind in "*V" else 1 for x in made.parameters]
        types = list(map(type_of, made.accept(tuple(arguments)).values()))
        verify(made.translate(types, Setting((32, 1, 1), (1, 1, 1), 32, False, target)))


@pytest.mark.parametrize("seed", seeds(1))
def test_mutated_ptx_gives_valid_ir_or_an_error_with_a_line(seed):
    rng, texts, survivors = random.Random(seed), list(pieces_of_real_ptx()), 0
    for _ in range(150):
        with contextlib.suppress(lanewise.LaunchError):
            try:
                imported(mutated(rng.choice(texts), rng), rng.choice(["cpu", "sm_90"]))
                survivors += 1
            except CompileError as error:
                assert error.location.line > 0
    assert 0 < survivors < 150
