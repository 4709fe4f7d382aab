"""What the back end makes of addresses, loops, divisions and registers, and that it is right."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import z3
from gpu.support import aligned

import lanewise
from benchmarks.cliffs import founding
from examples import sgemm_bounds
from lanewise import cuda
from lanewise.backend.gpu.division import magic
from lanewise.backend.nvidia import ARCHITECTURES
from lanewise.backend.nvidia.registers import assemble_within_a_step
from lanewise.backend.nvidia.toolkit import assemble
from lanewise.explain.counters import count

SOURCE = """
extern "C" __global__ void column(const float* x, float* out, unsigned at, unsigned step, int n) {
    float sum = 0;
    for (int k = 0; k < n; ++k) sum = 2 * sum + x[at + k * step + threadIdx.x];
    out[threadIdx.x] = sum;
}
extern "C" __global__ void seldom(const float* x, const int* take, float* out, int step, int n) {
    float sum = 0;
    for (int k = 0; k < n; ++k) if (take[k]) sum += x[(int)((unsigned)k * step)];
    out[threadIdx.x] = sum;
}
extern "C" __global__ void around(const float* x, float* out, unsigned at) {
    out[threadIdx.x] = x[at + 1] + 10 * x[at + 2] + 100 * x[at + 3];
}
extern "C" __global__ void divide(const int* x, int* out, int d, unsigned u) {
    int i = threadIdx.x, n = x[i];
    out[i] = n / d, out[32 + i] = n % d;
    out[64 + i] = (unsigned)n / u, out[96 + i] = (unsigned)n % u;
}
extern "C" __global__ void rows(const float* x, float* out, int pitch) {
    float4 v = *(const float4*)(x + threadIdx.x * pitch);
    out[threadIdx.x] = v.x + v.y + v.z + v.w;
}
"""


@cache
def module():
    return lanewise.load(source=SOURCE)


def floats(length):
    return aligned(np.arange(length, dtype=np.float32))


def accesses(compiled):
    return sorted(
        re.findall(r"\b((?:ld|st)\.(?:global|local)[.a-z]*?(?:\.v\d)?)\.[bfsu]\d", compiled.asm)
    )


@pytest.mark.parametrize("n", [0, 1, 3, 4, 5, 11])
def test_an_unrolled_loop_keeps_every_pass_and_its_order(n, run):
    x, out = floats(200), floats(8)
    compiled = run(module()["column"][1, 8], x, out, 7, 9, n)
    assert out.tolist() == [
        sum(x[7 + 9 * k + t] * 2 ** (n - 1 - k) for k in range(n)) for t in range(8)
    ]
    assert accesses(compiled).count("ld.global.nc") > 4


def test_an_unsigned_step_may_wrap_backwards(run):
    x, out = floats(200), floats(8)
    run(module()["column"][1, 8], x, out, 100, 2**32 - 10, 6)
    assert out.tolist() == [
        sum(x[100 - 10 * k + t] * 2 ** (5 - k) for k in range(6)) for t in range(8)
    ]


def test_an_index_may_wrap_between_the_passes_that_use_it(run):
    take, out = np.arange(20, dtype=np.int32) % 8 == 0, floats(1)
    run(module()["seldom"][1, 1], floats(64), take.astype(np.int32), out, 2**29 + 3, 20)
    assert out[0] == 0 + 24 + 48


def test_neighbours_share_an_address_that_has_wrapped(run):
    out = floats(1)
    compiled = run(module()["around"][1, 1], floats(3), out, 2**32 - 1)
    assert out[0] == 210 and len(set(re.findall(r"ld\.global.*\[(%rd\d+)", compiled.asm))) == 1


@cuda.jit
def scale_fours(x, y):
    i = cuda.grid(1)
    for k in range(4):
        y[4 * i + k] = np.float32(2) * x[4 * i + k]


@pytest.mark.parametrize(
    ("offset", "wanted"),
    [(0, ["ld.global.nc.v4", "st.global.v4"]), (4, ["ld.global.nc"] * 4 + ["st.global.v4"])],
)
def test_neighbours_become_one_access_only_where_aligned(offset, wanted, run):
    x, y = aligned(floats(32), offset), floats(32)
    assert accesses(run(scale_fours[1, 8], x, y)) == wanted
    np.testing.assert_array_equal(y, 2 * x)


def test_loads_stay_behind_stores_to_an_array_that_overlaps(run):
    x = floats(9) + 1
    compiled = run(scale_fours[1, 1], x[:4], x[1:5])
    assert x[:5].tolist() == [1, 2, 4, 8, 16] and ".nc" not in compiled.asm


def test_a_wide_load_stops_at_the_end_of_its_array(run):
    @cuda.jit
    def three(x, out):
        out[0] = x[0] + x[1] + x[2]

    out = floats(1)
    assert accesses(run(three[1, 1], floats(3), out))[:2] == ["ld.global.nc", "ld.global.nc.v2"]
    assert out[0] == 3


@cuda.jit
def up_to_eight(x, out, n):
    t, total, row = cuda.threadIdx.x, np.float32(0), cuda.local.array(8, np.float32)
    for k in range(n):
        row[k] = x[k, t]
        total = total * np.float32(2) + row[k]
    for k in range(n):
        out[k, t] = row[k] - total


@pytest.mark.parametrize("n", [0, 1, 5, 8])
def test_guarded_loads_are_batched_and_stay_guarded(n, run):
    x, out = floats(4 * n).reshape(n, 4), np.zeros((n, 4), np.float32)
    compiled = run(up_to_eight[1, 4], x, out, n)
    np.testing.assert_array_equal(out, x - np.polyval(x, 2))
    assert "batch" in [remark.kind for remark in compiled.remarks]


def test_a_small_array_of_the_math_library_stays_off_the_stack(run):
    @cuda.jit
    def tangent(x):
        x[cuda.threadIdx.x] = np.tan(x[cuda.threadIdx.x])

    x = np.float32([0.5, 1e6, -3e20])
    wanted = np.tan(x.astype(np.float64))
    assert run(tangent[1, 3], x).resources.stack_bytes == 0
    np.testing.assert_allclose(x, wanted, rtol=1e-6)


def test_the_source_s_own_vectors_stay_whole(run):
    out = floats(2)
    assert "ld.global.nc.v4" in accesses(run(module()["rows"][1, 2], floats(12), out, 8))
    assert out.tolist() == [6, 38]


@cuda.jit
def grid_stride(x, n):
    for i in range(cuda.grid(1), n, cuda.gridsize(1)):
        x[i] += 1


@pytest.mark.parametrize("n", [0, 5, 24, 25, 100])
def test_a_grid_stride_loop_divides_nothing(n, run):
    x = np.zeros(100, np.int32)
    compiled = run(grid_stride[3, 8], x, n)
    assert x.tolist() == [1] * n + [0] * (100 - n)
    assert not re.search(r"div\.|mul\.hi", compiled.asm) and len(compiled.parameters) == 2


EDGES = [
    0,
    1,
    2,
    6,
    7,
    8,
    2**30 - 1,
    2**30,
    2**31 - 2,
    2**31 - 1,
    -1,
    -6,
    -7,
    -8,
    1 - 2**31,
    -(2**31),
]


@pytest.mark.parametrize("d", [1, 2, 7, 641, 2**30 - 1])
def test_division_by_an_argument_is_a_multiplication(d, run):
    x, out, u = np.array(EDGES * 2, np.int32), np.zeros((4, 32), np.int32), 2**32 - d
    compiled = run(module()["divide"][1, 32], x, out, d, u)
    wide, bits = x.astype(np.int64), x.view(np.uint32)
    wanted = [(wide - np.fmod(wide, d)) // d, np.fmod(wide, d), bits // u, bits % u]
    np.testing.assert_array_equal(out, np.array(wanted).astype(np.int32))
    assert not re.search(r"(div|rem)\.", compiled.asm)


@cuda.jit
def floor_divide(x, out, a, b):
    out[0, cuda.threadIdx.x], out[1, cuda.threadIdx.x] = divmod(x[cuda.threadIdx.x], (a + b) // 2)


@pytest.mark.parametrize("d", [0, 1, 7, -7])
def test_floor_division_by_a_formula_of_arguments_rounds_down(d, run):
    x, out = np.array(EDGES, np.int32), np.ones((2, 16), np.int64)
    run(floor_divide[1, 16], x, out, d, d)
    np.testing.assert_array_equal(out, np.divmod(x.astype(np.int64), d) if d else 0)


@pytest.mark.parametrize("d", [1, 3, 7, 2**16, 2**31 - 1, 2**31 + 1, 2**32 - 1])
def test_the_multiplier_divides_every_dividend(d):
    n, numbers, solver = z3.Int("n"), magic(d), z3.Solver()
    high = n * numbers.multiplier / 2**32
    in_two_steps = (high + (n - high) / 2**numbers.first_shift) / 2**numbers.second_shift
    at_once = (high + n) / 2**numbers.shift
    solver.add(n >= 0, n < 2**32, z3.Or(in_two_steps != n / d, at_once != n / d, high > n))
    assert numbers.multiplier < 2**32 and solver.check() == z3.unsat


def test_a_shuffle_has_a_predicate_only_where_it_is_read():
    shuffles, x = lanewise.load(Path(founding.__file__).with_name("shuffle_sum.cu")), floats(32)
    for name, reads in ("warp_sum", False), ("warp_scan", True):
        results = re.findall(
            r"shfl\.sync\S+\s+([^,]+)", shuffles[name][1, 32].compile(x, target="sm_90").asm
        )
        assert ["|" in result for result in results] == [reads] * 5


def test_both_spellings_of_the_sgemm_are_one_code_within_128_registers():
    matrices = [floats(128 * 128).reshape(128, 128) for _ in range(3)]
    kernels = sgemm_bounds.from_zero, sgemm_bounds.thread_bounds
    a, b = (kernel[1, (16, 16)].compile(*matrices, target="sm_90") for kernel in kernels)
    assert a.asm == b.asm and a.resources.registers <= 128 and a.resources.stack_bytes == 0


def hungry(values):
    """PTX that holds so many values at once."""
    loads = "".join(f"ld.volatile.global.f32 v{n}, [p+{4 * n}];" for n in range(values))
    stores = "".join(
        f"st.volatile.global.f32 [p+{4 * n}], v{values - 1 - n};" for n in range(values)
    )
    head = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 x)\n"
    return f"{head}{{ .reg .u64 p; .reg .f32 v<{values}>; ld.param.u64 p, [x]; {loads}{stores} }}"


def test_registers_are_not_capped_at_the_price_of_a_spill():
    ptx, made = assemble_within_a_step(hungry(66), "sm_90", "k", (256, 1, 1))
    assert made.resources.registers > 64 and not made.resources.spill_bytes and "maxnreg" not in ptx


def test_registers_are_capped_where_a_block_would_not_fit_at_all():
    assert assemble(hungry(66), "sm_90", "k", 32).resources.occupancy == 0
    ptx, made = assemble_within_a_step(hungry(66), "sm_90", "k", (1024, 1, 1))
    assert made.resources.occupancy == 0.5 and ".maxnreg 64" in ptx


@pytest.mark.parametrize(
    ("target", "warps", "registers", "shared", "blocks"),
    [
        ("sm_90", 8, 128, 0, 2),
        ("sm_90", 8, 129, 0, 1),
        ("sm_90", 1, 16, 0, 32),
        ("sm_86", 4, 32, 49152, 2),
    ],
)
def test_occupancy_steps_with_each_limit(target, warps, registers, shared, blocks):
    limits = ARCHITECTURES[target]
    assert limits.occupancy(warps, registers, shared) == blocks * warps / limits.warps


def test_line_tables_name_the_source_and_change_no_work():
    arguments = floats(32), floats(32)
    plain, lined = (
        scale_fours[1, 8].compile(*arguments, target="sm_90", lineinfo=x) for x in (False, True)
    )
    assert ".loc" not in plain.asm and f'"{__file__}"' in lined.asm
    store = Path(__file__).read_text().splitlines().index("    for k in range(4):") + 2
    assert re.search(rf"\.loc\s+\d+ {store} ", lined.asm)
    assert len({count(x.asm, x.entry, (1, 8), x.parameters).work for x in (plain, lined)}) == 1
