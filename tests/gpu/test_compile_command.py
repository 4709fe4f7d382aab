"""`lanewise compile`."""

import numpy as np
import pytest
from typer.testing import CliRunner

import lanewise
from lanewise.cli import app

SOURCE = """
struct Affine { float scale; int shift; };
static __device__ int calls;
extern "C" __global__ void spread(const float* x, int unused, float* y, size_t first, Affine f) {
    for (int k = 0; k < 4; ++k) y[4 * threadIdx.x + k] = x[4 * threadIdx.x + k] * f.scale + f.shift;
    if (first == 3) atomicAdd(&calls, 1);
}
__global__ void lanes(unsigned* out) {
    int t = threadIdx.y * blockDim.x + threadIdx.x;
    if (t % 2) out[t] = __activemask();
    if (t == 0) atomicAdd(&calls, 10);
}
"""
AFFINE = np.array((2, 1), "f4, i4")[()]


@pytest.fixture
def compile(tmp_path):
    source = tmp_path / "two kernels.cu"
    source.write_text(SOURCE)

    def run(*options, to="out.ptx", file=source):
        output = tmp_path / to
        result = CliRunner().invoke(app, ["compile", str(file), "-o", str(output), *options])
        return (output if result.exit_code == 0 else None), result.output

    return run


def test_the_output_keeps_each_signature_and_assumes_nothing(compile):
    output, said = compile("--target", "sm_90")
    assert output, said
    module = lanewise.load(output)
    assert sorted(module) == ["lanes", "spread"] and ".v4" not in output.read_text()
    x, masks = np.ones(5, np.float32), np.zeros(39, np.uint32)
    with lanewise.options(device="cpu"):
        module["spread"][1, 1](x[:4], 0, x[1:], 3, AFFINE)
        module["lanes"][1, (13, 3)](masks)
    assert x.tolist() == [1, 3, 7, 15, 31] and module.variable("calls", np.int32) == 11
    assert masks[1::2].tolist() == [0xAAAAAAAA] * 16 + [0b101010] * 3


def test_flags_give_facts(compile):
    facts = "--block", "32", "--no-overlap", "--aligned", "--small", "--non-negative"
    output, said = compile("--target", "sm_80", "--kernel", "spread", *facts)
    assert "ld.global.nc.v4" in output.read_text() and ".reqntid 32, 1, 1" in output.read_text()
    x, y = np.arange(128, dtype=np.float32), np.zeros(128, np.float32)
    module = lanewise.load(output)
    with lanewise.options(device="cpu"):
        module["spread"][1, 32](x, 0, y, 3, AFFINE)
    assert (
        (y == 2 * x + 1).all() and module.variable("calls", np.int32) == 32 and "lanes" not in said
    )


def test_an_amd_object_holds_every_kernel(compile):
    output, said = compile("--target", "gfx1100", to="out.o")
    assert output, said
    assert b"spread.kd" in output.read_bytes() and b"_Z5lanesPj.kd" in output.read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "sm_20"], "sm_75"),
        (["--target", "cpu"], "for a GPU"),
        (["--target", "sm_90", "--block", "2000"], "from 1 to 1024"),
        (["--target", "sm_90", "--block", "wide"], "32x8"),
        (["--target", "sm_90", "--kernel", "nothing"], "spread; lanes"),
    ],
)
def test_bad_options_say_what_to_change(compile, options, message):
    output, said = compile(*options)
    assert output is None and message in said and "Traceback" not in said


def test_the_source_is_never_overwritten(compile, tmp_path):
    output, said = compile("--target", "sm_90", to="two kernels.cu")
    assert output is None and "replace the source" in said
    assert (tmp_path / "two kernels.cu").read_text() == SOURCE
