"""Each family of cliffs gets a remark at its cause, and its `good` gets no false one."""

import pytest

import lanewise
from benchmarks.cliffs.families import pairs
from lanewise.explain.explaining import report_on
from lanewise.explain.typical import typical_subject

pytestmark = pytest.mark.usefixtures("without_numba")

CAUSES = {
    "cuda/atomic_segment": ("atomics", "atomicAdd"),
    "cuda/band_guard": ("guard", "if (r >= mid - 4"),
    "cuda/block_stride_cache": ("block-shape", "c += blockDim.x"),
    "cuda/border_guard": ("interior", "if (rr < 0"),
    "cuda/flat_window": ("division", "t / kw"),
    "cuda/insertion_sort": ("stack", "v[p - 1] > key"),
    "cuda/invariant_call": ("invariant", "cosf"),
    "cuda/load_store_chain": ("latency", "= a * x["),
    "cuda/local_table": ("table", "level[x[i] & 31]"),
    "cuda/memory_accumulator": ("accumulator", "out[i] = fmaf"),
    "cuda/mode_switch": ("unswitch", "switch (mode)"),
    "cuda/ring_window": ("stack", "% 5]"),
    "cuda/runtime_radius": ("runtime-bound", "2 * radius"),
    "cuda/scalar_loads": ("vector", "x[8 * i + k]"),
    "cuda/short_row": ("array-bound", "k < m"),
    "cuda/stencil_reload": ("reload", "x[(r + 1) * n + i]"),
    "cuda/struct_param": ("struct", "p.limit = 0.5f"),
    "cuda/tail_break": ("interior", "break"),
    "cuda/tree_blockdim": ("block-shape", "d < blockDim.x"),
    "cuda/twin_loops": ("twins", "if (tag[i] & 1)"),
    "cuda/unsigned_index": ("unsigned", "x[i + k]"),
    "cuda/warpsize_loop": ("warp-size", "warpSize / 2"),
    "cuda/wide_unravel": ("wide-division", "i % d2"),
    "python/float64_seed": ("narrow", "> top"),
    "python/float_exponent": ("power", "** 2.0"),
    "python/floor_divmod": ("floor", "i // w"),
    "python/matmul_index": ("wrap", "a[r, k]"),
    "python/memory_accumulator": ("accumulator", "out[i] +="),
    "python/negative_wrap": ("wrap", "x[i + k]"),
    "python/range_vs_while": ("range", "range("),
    "python/tree_blockdim": ("block-shape", "cuda.blockDim.x"),
    "python/wide_hash": ("narrow", "% 4294967296"),
}
# Each lane reads its own row, half of the lanes rest at each level, and a transpose scatters.
TRUE_OF_BOTH = {"band_guard": "stride", "tree_blockdim": "divergence", "floor_divmod": "stride"}
ALSO_TRUE = {
    "cuda/block_stride_cache": ["stack"],
    "cuda/stencil_reload": ["invariant"],
    "python/tree_blockdim": ["floor"],
}
PAIRS = pairs("first") + pairs("explain-only")


def report(pair, kernel):
    return report_on(typical_subject(kernel, (*pair.configuration[1], 1, 1)[:3], "sm_90"))


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)
def test_the_cause_is_named_at_its_line(pair, kernel_of):
    kind, text = CAUSES[pair.name]
    notes = {x.kind: x for x in report(pair, kernel_of(pair, "cliff")).remarks[::-1]}
    note, own_kinds = notes[kind], {kind, *ALSO_TRUE.get(pair.name, ())}
    assert notes.keys() & {kind for kind, _ in CAUSES.values()} <= own_kinds | {"range", "wrap"}
    assert text in pair.text.split("\n")[note.line - 1]
    assert note.file == str(pair.path)
    assert note.fixed == (pair.folder == "first") == ("By hand: " in note.message)


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)
def test_the_expert_hears_only_of_true_costs(pair, kernel_of):
    found = report(pair, kernel_of(pair, "good"))
    remarks = found.remarks if found.vendor else found.costs
    assert {note.kind for note in remarks} <= {TRUE_OF_BOTH.get(pair.path.stem)}


@pytest.mark.parametrize(
    ("call", "kind", "advice"),
    [("powf(x[0], 2.0f)", "power", "directly"), ("pow(x[0], -2.0f)", "pow", "1 / (x * x)")],
)
def test_a_small_power_is_fixed_or_named(call, kind, advice):
    kernel = lanewise.load(source=f"__global__ void k(float* x) {{\n x[1] = {call}; }}")["k"]
    notes = report_on(typical_subject(kernel, (32, 1, 1), "sm_90")).remarks
    (note,) = (note for note in notes if note.kind.startswith("pow"))
    assert (note.kind, note.line, note.fixed) == (kind, 2, kind == "power")
    assert advice in note.message
