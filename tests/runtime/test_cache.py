import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise
from lanewise import cache, cuda
from lanewise.backend.llvm import pipeline

PROGRAM = """
import subprocess, sys
import numpy as np
import lanewise
from lanewise import cuda
from lanewise.backend.llvm import pipeline

if sys.argv[1] == "warm":
    subprocess.run = pipeline.optimize = pipeline.clean_up = None

@cuda.jit
def total(x, out):
    for k in range(x.size):
        if k % 2 == cuda.threadIdx.x:
            out[cuda.threadIdx.x] += x[k]

x, out = np.arange(6, dtype=np.float32), np.zeros(2, np.float32)
total[1, 2](x, out)
module = lanewise.load(source="__global__ void twice(float* x) { x[threadIdx.x] *= 2; }")
module["twice"][1, 2](out)
for target in "sm_90", "gfx942":
    total[1, 2].compile(x, out, target=target)
print(out.tolist())
"""


@pytest.fixture
def folder(tmp_path):
    with lanewise.options(cache_dir=tmp_path / "cache"):
        yield tmp_path / "cache"


def entries(folder):
    return list(folder.glob("*/*"))


def scaled_by(factor):
    @cuda.jit
    def scale(x):
        x[0] *= factor

    x = np.ones(1)
    scale[1, 1](x)
    return x[0]


def test_a_second_process_runs_neither_nvcc_nor_llvms_optimizer(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    for start in "cold", "warm":
        environment = os.environ | {"LANEWISE_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, tmp_path / "program.py", start]
        assert subprocess.check_output(command, env=environment, text=True) == "[12.0, 18.0]\n"


def test_a_captured_value_is_part_of_the_key(folder, monkeypatch):
    assert (scaled_by(2), scaled_by(3)) == (2, 3)
    monkeypatch.setattr(pipeline, "parsed", None)
    assert (scaled_by(2), scaled_by(3)) == (2, 3)


def test_a_header_that_changes_or_is_hidden_by_another_is_seen(folder, tmp_path):
    first, second, source = tmp_path / "first", tmp_path / "se cond", tmp_path / "kernel.cu"
    first.mkdir()
    second.mkdir()
    source.write_text('#include "n.h"\n__global__ void put(int* x) { *x = N; }')
    for place, number in (second, 1), (second, 2), (first, 3):
        (place / "n.h").write_text(f"#define N {number}")
        os.utime(place / "n.h", (0, 0))
        lanewise.load(source, includes=[first, second])["put"][1, 1](x := np.zeros(1, np.int32))
        assert x[0] == number
        assert any(b".entry" in entry.read_bytes() for entry in entries(folder))


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-9], lambda x: x[:-1] + b"?"])
def test_a_damaged_entry_is_made_again(folder, damage):
    cache.write(("key",), b"some machine code")
    (entry,) = entries(folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached(("key",), lambda: b"anew") == b"anew" == cache.read(("key",))


def test_entries_are_private_and_others_are_not_trusted(folder):
    cache.write(("key",), b"code")
    (entry,) = entries(folder)
    assert not any(path.stat().st_mode & 0o077 for path in (folder, entry.parent, entry))
    entry.chmod(0o666)
    assert cache.read(("key",)) is None


def test_an_unwritable_folder_costs_only_the_compile(tmp_path):
    (tmp_path / "file").touch()
    with lanewise.options(cache_dir=tmp_path / "file" / "cache"):
        assert scaled_by(5) == 5


def test_the_size_is_bounded_and_other_files_are_left(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 200_000)
    (folder / "00").mkdir(parents=True)
    (folder / "00" / "notes.txt").write_bytes(bytes(9000))
    for number in range(600):
        cache.write((number,), bytes(1000))
    assert 0 < sum(x.stat().st_size for x in folder.glob("*/*.lanewise")) <= 200_000
    assert (folder / "00" / "notes.txt").exists()


def test_writers_that_race_never_show_half_an_entry(tmp_path):
    def churn(number):
        with lanewise.options(cache_dir=tmp_path):
            for _ in range(50):
                cache.write(("key",), bytes([number]) * 100_000)
                assert len(set(cache.read(("key",)))) == 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, range(4)))


def test_the_chosen_folder_takes_all_that_a_compile_for_a_gpu_makes(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path / "usual"))
    module = lanewise.load(source="__global__ void twice(float* x) { x[threadIdx.x] *= 2; }")
    module["twice"][1, 2].compile(np.ones(2, np.float32), target="sm_90")
    assert entries(folder) and not entries(tmp_path / "usual")
