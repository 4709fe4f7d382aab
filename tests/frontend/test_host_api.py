"""The rest of `numba.cuda`, as other people's programs use it."""

import os
import pickle
import pty
import subprocess
import sys

import numpy as np
import pytest

import lanewise
from lanewise import cuda
from lanewise.cuda import random


@cuda.jit
def increment(x):
    x[cuda.grid(1)] += 1


def test_the_cpu_is_the_one_device():
    (device,) = cuda.list_devices()
    with cuda.gpus[0]:
        assert cuda.select_device(0) == cuda.get_current_device() == device
    free, total = cuda.current_context().get_memory_info()
    assert 0 < free <= total and device.WARP_SIZE == 32
    with pytest.raises(lanewise.Error, match="no device 1"):
        cuda.select_device(1)


def test_kernels_write_to_pinned_and_mapped_arrays_but_not_to_inputs():
    pinned, mapped, plain = cuda.pinned_array(2), cuda.mapped_array(2), np.zeros(2)
    for array in pinned, mapped, cuda.In(plain), cuda.as_cuda_array(pinned):
        increment[1, 2, cuda.stream()](array)
    assert (pinned[1], mapped.copy_to_host()[1], plain[1]) == (2, 1, 0)


def test_reduce():
    total = cuda.reduce(lambda a, b: a + b)
    for size in 0, 1, 100, 300, 70_001:
        assert total(np.arange(size), init=5) == 5 + size * (size - 1) // 2


def test_random_numbers_are_numbas():
    theirs = pytest.importorskip("numba.cuda.random")

    @cuda.jit
    def kernel(states, out):
        i = cuda.grid(1)
        out[i, 0] = random.xoroshiro128p_uniform_float64(states, i)
        out[i, 1] = theirs.xoroshiro128p_uniform_float32(states, i)
        out[i, 2] = random.xoroshiro128p_normal_float64(states, i)
        out[i, 3] = random.xoroshiro128p_normal_float32(states, i)

    kernel[1, 3](random.create_xoroshiro128p_states(3, 42, 2), out := np.zeros((3, 4)))
    theirs.init_xoroshiro128p_states_cpu(states := np.zeros(3, theirs.xoroshiro128p_dtype), 42, 2)
    draws = "uniform_float64", "uniform_float32", "normal_float64", "normal_float32"
    expected = [[getattr(theirs, f"xoroshiro128p_{x}")(states, i) for x in draws] for i in range(3)]
    np.testing.assert_allclose(out[:, :2], np.array(expected)[:, :2], rtol=0)
    np.testing.assert_allclose(out, expected, rtol=1e-5)


def test_grid_sync():
    def step(grid, rows, row):
        i = cuda.grid(1)
        rows[row, i] = rows[row - 1, -1 - i] + lanewise.warp.sum(1)
        grid.sync()

    @cuda.jit
    def kernel(rows):
        for row in range(1, len(rows)):
            step(cuda.cg.this_grid(), rows, row)

    kernel[7, 64](rows := np.zeros((20, 7 * 64), np.int32))
    assert (rows.T == 32 * np.arange(20)).all()
    with pytest.raises(lanewise.KernelError, match="out of bounds"):
        kernel[8, 64](rows)
    with pytest.raises(lanewise.LaunchError, match="cannot have 1000 blocks"):
        kernel[1000, 1](rows)


def test_a_raise_can_be_caught_by_its_class():
    @cuda.jit(debug=True)
    def kernel(x):
        raise OverflowError("too large")

    with pytest.raises(OverflowError, match="too large") as raised:
        kernel[1, 1](1)
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), lanewise.KernelError)


def test_signatures_take_the_safest_conversion_and_either_sign():
    @cuda.jit(["void(float64[:], float32)", "void(float64[:], float64)"])
    def store(out, x):
        out[0] = x

    store[1, 1](out := np.zeros(1), 2**30 + 1)
    assert out[0] == 2**30 + 1
    cuda.jit("void(int32[:], int32)")(store)[1, 1](out := np.zeros(1, np.uint32), 0xFFFFFFFF)
    assert out[0] == 0xFFFFFFFF


def test_a_kernel_from_text_that_is_gone_runs_in_another_process():
    names = {"step": 3}
    exec("def add(x):\n    x[0] += " + "step".lower(), names)
    program = "import pickle, sys, numpy; pickle.load(sys.stdin.buffer)[1, 1](x := numpy.ones(1))"
    pickled = pickle.dumps(cuda.jit(names["add"]))
    assert (
        subprocess.check_output([sys.executable, "-c", f"{program}; print(x)"], input=pickled)
        == b"[4.]\n"
    )


def test_a_kernel_typed_at_the_prompt(tmp_path):
    pytest.importorskip("readline")
    ours, theirs = pty.openpty()
    settings = os.environ | {"HOME": str(tmp_path), "PYTHON_BASIC_REPL": "1"}
    with subprocess.Popen([sys.executable], stdin=theirs, stdout=theirs, env=settings) as python:
        os.write(ours, b"import numpy; from lanewise import cuda\n")
        os.write(ours, b"@cuda.jit\ndef double(x):\n    x[0] *= 2\n\n")
        os.write(ours, b"double[1, 1](x := numpy.array([21]))\nexit(int(x[0]))\n")
        assert python.wait(60) == 42
    os.close(ours)
    os.close(theirs)
