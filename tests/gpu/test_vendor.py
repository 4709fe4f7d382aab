"""Never slower than nvcc: when its code is shipped, when it may not be, and the estimate."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from gpu.support import round_trip

import lanewise
from lanewise.explain.counters import count
from lanewise.runtime import vendor
from lanewise.runtime.vendor import editing

SOURCE = """
extern "C" __global__ void nested(const float* x, float* out, int rows, int columns) {
    float sum = 0;
    for (int r = 0; r < rows; ++r)
        for (int c = 0; c < columns; ++c) sum += x[r * columns + c + threadIdx.x];
    for (int d = 1; d < rows; d *= 2) sum *= x[d];
    out[threadIdx.x] = sum;
}
extern "C" __global__ void in_memory(const float* x, float* out, int rows, int columns) {
    for (int r = 0; r < rows; ++r) out[threadIdx.x] += x[r * columns + threadIdx.x];
}
extern "C" __global__ void votes(const float* x, float* out, int rows, int columns) {
    if (x[threadIdx.x] > rows) out[threadIdx.x] = __popc(__activemask());
}
extern "C" __global__ void by_parity(const float* x, float* out, int rows, int columns) {
    float sum = 0;
    if (threadIdx.x % 2) for (int r = 0; r < rows; ++r) sum += x[r * columns];
    else for (int c = 0; c < columns; ++c) sum *= x[c];
    out[threadIdx.x] = sum;
}
extern "C" __global__ void timed(long long* out) { out[0] = clock64(); }
extern "C" __global__ void textured(cudaTextureObject_t image, float* out) {
    out[threadIdx.x] = tex1Dfetch<float>(image, threadIdx.x);
}
"""


@cache
def module():
    return lanewise.load(source=SOURCE)


def arguments(rows=37, columns=101):
    return np.ones(rows * columns + 64, np.float32), np.zeros(32, np.float32), rows, columns


@pytest.fixture
def compared(monkeypatch):
    """Gives what the choice was made between: their code, ours, the geometry and the arguments."""

    def compare(name, *given):
        seen = []
        with monkeypatch.context() as patch:
            patch.setattr(vendor, "reason_to_prefer", lambda *all: seen.extend(all))
            module()[name][1, 32].compile(*given, target="sm_90")
        return seen

    return compare


@pytest.mark.parametrize("name", ["nested", "by_parity"])
@pytest.mark.parametrize("size", [(37, 101), (2, 3), (0, 5)])
def test_the_estimate_is_near_the_counted_work_however_a_loop_is_unrolled(name, size, compared):
    *codes, geometry, accepted = compared(name, *arguments(*size))
    parameters = vendor.parameters_of(tuple(accepted.values()))
    for code in codes:
        passed = code.interface.passed(parameters, geometry.grid)
        counted = count(code.asm, code.entry, (1, 32), passed).work
        assert vendor.estimate(code, geometry, parameters) == pytest.approx(
            counted, rel=0.03, abs=5
        )


def test_the_better_code_wins_and_a_tie_goes_to_ours(compared):
    theirs, ours, *launch = compared("in_memory", *arguments())
    assert vendor.reason_to_prefer(theirs, ours, *launch) is None
    assert "more work" in vendor.reason_to_prefer(ours, theirs, *launch)
    assert vendor.reason_to_prefer(ours, ours, *launch) is None
    for change, word in ({"stack_bytes": 8}, "stack"), ({"occupancy": 0.25}, "occupancy"):
        worse = replace(ours, resources=replace(ours.resources, **change))
        assert word in vendor.reason_to_prefer(ours, worse, *launch)


@pytest.fixture
def ours_is_worse(monkeypatch):
    monkeypatch.setattr(vendor, "reason_to_prefer", lambda *_: "ours is worse")


def test_nvcc_s_code_says_so_and_runs(ours_is_worse):
    given = arguments()
    compiled = round_trip(module()["in_memory"][1, 32], *given)
    assert compiled.origin == "nvcc" and given[1].tolist() == [37] * 32
    assert list(editing.entries(compiled.asm)) == [compiled.entry]
    assert [x.kind for x in compiled.remarks] == ["vendor"] and ".version 9.0" in compiled.asm


def test_nvcc_s_code_never_changes_who_takes_part_or_drops_a_check(ours_is_worse):
    assert module()["votes"][1, 32].compile(*arguments(), target="sm_90").origin == "lanewise"
    with lanewise.options(check=True):
        assert "trap" in module()["in_memory"][1, 32].compile(*arguments(), target="sm_90").asm


def test_what_is_not_modelled_passes_through_to_nvidia_alone():
    assert "%clock64" in module()["timed"][1, 1].compile(np.zeros(1, np.int64), target="sm_90").asm
    launch, out = module()["textured"][1, 32], np.zeros(32, np.float32)
    assert "tex.1d" in launch.compile(1, out, target="sm_90").asm
    with pytest.raises(lanewise.CompileError, match=r"tex\.1d"):
        launch.compile(1, out, target="gfx942")


def test_nvcc_does_not_optimize_around_a_mask_free_operation_that_it_must_compile():
    source = """__device__ int flags[32], *cursor = flags;
    __global__ void k(unsigned* out) { if (cursor[threadIdx.x]) *out = __activemask(); }"""
    compiled = lanewise.load(source=source)["k"][1, 32].compile(np.zeros(1, "u4"), target="sm_90")
    assert {x.name for x in compiled.variables} == {"flags"}
    assert compiled.origin == "nvcc" and "sm_90, debug" in compiled.asm


def test_only_unread_predicates_are_dropped():
    shuffles = "shfl.sync.up.b32 %r1|%p1, %r0, 1, 0, -1; shfl.sync.up.b32 %r2|%p11, %r0, 1, 0, -1;"
    ptx = f".entry k() {{ {shuffles} @%p11 ret; }}"
    assert editing.without_unread_predicates(ptx) == ptx.replace("|%p1,", ",")
