"""Grids, options, faults and threads."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise
from lanewise import CompileError, KernelError, LaunchError, cuda, warp
from lanewise.types import float32

MANY = 1 << 14
"""Blocks enough to wake the pool."""


@cuda.jit
def number(out):
    out[cuda.grid(1)] = cuda.grid(1)


def assert_numbers(blocks=MANY):
    number[blocks, 256](out := np.zeros(blocks * 256, np.int32))
    np.testing.assert_array_equal(out, np.arange(out.size))


@pytest.mark.parametrize(
    ("configuration", "message"),
    [
        (1, "a grid and a block"),
        ((0, 1), "grid cannot have 0 along x"),
        (((1, 65536), 1), "grid cannot have 65536 along y"),
        ((1, -1), "block cannot have -1"),
        ((1, (64, 32)), "2048 threads"),
        ((1, (1, 1, 1, 1)), "4 axes"),
        ((2.5, 1), "grid must be an integer"),
        ((1, 1, "stream"), "stream"),
        ((1, 1, 0, 1 << 20), "shared memory"),
        ((1, 1, 0, -1), "shared memory"),
    ],
)
def test_a_bad_configuration(configuration, message):
    with pytest.raises(LaunchError, match=message):
        number[configuration](np.zeros(1))


def test_static_and_dynamic_shared_memory_share_the_limit():
    @cuda.jit
    def kernel(out):
        fixed, dynamic = cuda.shared.array(50_000, float32), cuda.shared.array(0, float32)
        fixed[-1], dynamic[-1] = 1, 2
        out[0] = fixed[-1] + dynamic[-1] + dynamic.size

    kernel[1, 1, 0, 400](out := np.zeros(1))
    assert out[0] == 103
    with pytest.raises(LaunchError, match="200000 bytes of static and 40000 of dynamic"):
        kernel[1, 1, 0, 40_000](out)


def test_only_a_configured_kernel_can_be_called():
    with pytest.raises(LaunchError, match=r"number\[grid, block\]"):
        number(np.zeros(1))
    with pytest.raises(LaunchError, match="device function"):
        cuda.jit(number.py_func, device=True)[1, 1](np.zeros(1))
    with pytest.raises(CompileError, match="no option `boundscheck`"):
        cuda.jit(number.py_func, boundscheck=True)


def test_every_block_of_a_3d_grid_runs_once():
    @cuda.jit
    def visit(counts):
        x, y, z = cuda.grid(3)
        counts[z, y, x] += 1

    visit[[37, 29, 11], (np.int32(5), 3, 2)](counts := np.zeros((22, 87, 185), np.int32))
    assert (counts == 1).all()


def test_forall():
    number.forall(512)(out := np.zeros(512))
    number.forall(0)(out)
    np.testing.assert_array_equal(out, np.arange(512))


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_fault_names_the_first_thread_and_touches_nothing_outside(threads):
    whole = np.full(MANY * 256, -1, np.int32)
    with lanewise.options(threads=threads):
        with pytest.raises(KernelError) as caught:
            number[MANY, 256](whole[:3_000_000])
        assert_numbers()
    error = caught.value
    assert (error.index, error.block, error.thread) == (3_000_000, (11718, 0, 0), (192, 0, 0))
    assert error.location.line == number.location.line + 2
    assert "out[cuda.grid(1)]" in str(error)
    assert (whole[3_000_000:] == -1).all()


def test_division_by_zero_gives_zero():
    @cuda.jit
    def divide(a, b, out):
        t = cuda.threadIdx.x
        out[t] = a[t] // b[t] + a[t] % b[t] + a[0] // b[0]

    divide[1, 3](np.array([7, -(2**63), 7]), np.array([0, -1, 2]), out := np.ones(3, np.int64))
    assert out.tolist() == [0, 0, 4]


def test_asserts_act_under_check():
    @cuda.jit
    def kernel():
        assert cuda.threadIdx.x != 3

    kernel[1, 8]()
    with lanewise.options(check=True), pytest.raises(KernelError, match=r"thread \(3, 0, 0\)"):
        kernel[1, 8]()


def test_options_nest_and_end():
    @cuda.jit
    def width(out):
        out[0] = warp.size

    launch, out, seen = width[1, 1], np.zeros(1), []
    for settings in {}, {"warp_size": 64}, {}:
        with lanewise.options(**settings), lanewise.options(threads=1):
            launch(out)
        seen.append(out[0])
    assert seen == [32, 64, 32]


@pytest.mark.parametrize("settings", [{"warp_size": 16}, {"threads": 0}, {"device": "x"}, {"w": 1}])
def test_a_bad_option(settings):
    with (
        pytest.raises(lanewise.Error, match=f"`{next(iter(settings))}`"),
        lanewise.options(**settings),
    ):
        pass


def test_prints_come_in_order(capsys):
    @cuda.jit
    def speak():
        if cuda.threadIdx.x == 1 and cuda.blockIdx.x % 50_000 == 0:
            print("block", cuda.blockIdx.x, float32(0.5))

    speak[150_000, 64]()
    assert capsys.readouterr().out == "".join(f"block {n * 50_000} 0.500000\n" for n in range(3))


@pytest.mark.parametrize("endless_block", [0, MANY - 1])
def test_ctrl_c_stops_a_kernel_that_never_ends(endless_block):
    @cuda.jit
    def endless(out, block):
        out[cuda.grid(1)] = 1
        while cuda.blockIdx.x == block:
            out[0] += 1

    out = np.zeros(MANY * 256)
    endless[MANY, 256](out, MANY)
    # The timer's thread can run only because the launch lets go of the GIL.
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        endless[MANY, 256](out, endless_block)
    assert_numbers()


def test_launches_from_many_threads():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(assert_numbers, [MANY, 3] * 6))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_launch():
    with lanewise.options(threads=2):
        assert_numbers()
        if (child := os.fork()) == 0:
            try:
                signal.alarm(60)
                assert_numbers()
                os._exit(0)
            finally:
                os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_compile_runs_nothing_and_describes_the_code():
    compiled = number[1, 32].compile(out := np.zeros(32, np.float32), target="cpu")
    assert not out.any()
    assert compiled.entry in compiled.asm and compiled.entry.encode() in compiled.binary
    assert compiled.parameters[0] is out and compiled.parameters[1:] == [32, 4]
    assert compiled.resources == number[2, 32].compile(out).resources
    with pytest.raises(CompileError, match="no target 'z80'"):
        number[1, 32].compile(out, target="z80")
