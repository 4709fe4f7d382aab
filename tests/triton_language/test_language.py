"""Triton's language on the CPU, where the generated kernels do not reach."""

import math

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

import lanewise

RANDOM = np.random.default_rng(0)


def launch(kernel, *arguments, grid=(1,), **keywords):
    lanewise.adopt(kernel)[grid](*arguments, **keywords)


@triton.jit
def convert(x, out, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(out + at, tl.load(x + at).to(out.dtype.element_ty))


NARROW = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]


@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_floats_widen_exactly_and_round_to_nearest(dtype):
    size = np.dtype(dtype).itemsize
    every = np.arange(256**size).astype(f"u{size}").view(dtype)
    wide = np.zeros(every.size, np.float32)
    launch(convert, every, wide, 256, grid=(every.size // 256,))
    np.testing.assert_array_equal(wide, every.astype(np.float32))

    finite = np.sort(wide[np.isfinite(wide)])
    halfway = np.resize(finite[:-1] / 2 + finite[1:] / 2, every.size)
    given = np.concatenate([halfway, np.nextafter(halfway, np.float32(0)), halfway * 1.0001])
    narrow = np.zeros(given.size, dtype)
    launch(convert, given, narrow, 256, grid=(given.size // 256,))
    np.testing.assert_array_equal(narrow.astype(np.float32), given.astype(dtype).astype(np.float32))


def test_floats_of_8_bits_saturate():
    narrow = np.zeros(4, ml_dtypes.float8_e4m3fn)
    launch(convert, np.float32([1e9, -np.inf, np.nan, 449]), narrow, 4)
    np.testing.assert_array_equal(narrow.astype(np.float32), [448, -448, np.nan, 448])


def test_each_op_on_halves_rounds():
    @triton.jit
    def kernel(x, out):
        value = tl.load(x + tl.arange(0, 64))
        tl.store(out + tl.arange(0, 64), (value * value + 0.1) - tl.abs(-value))

    x, out = RANDOM.standard_normal(64).astype(np.float16), np.zeros(64, np.float16)
    launch(kernel, x, out)
    np.testing.assert_array_equal(out, (x * x + np.float16(0.1)) - abs(x))


@pytest.mark.parametrize(("dtype", "total"), [(np.int8, np.int32), (np.float16, np.float32)])
def test_batched_products_of_narrow_factors(dtype, total):
    @triton.jit
    def kernel(a, b, out):
        batch, span = tl.arange(0, 2)[:, None, None], tl.arange(0, 64)
        at = batch * 4096 + span[None, :, None] * 64 + span[None, None, :]
        tl.store(out + at, tl.dot(tl.load(a + at), tl.load(b + at).trans(0, 2, 1)))

    a, b = RANDOM.integers(-128, 128, (2, 2, 64, 64)).astype(dtype)
    launch(kernel, a, b, out := np.zeros((2, 64, 64), total))
    np.testing.assert_array_equal(out, a.astype(total) @ b.astype(total).mT)


@triton.jit
def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


@triton.jit
def nearer_zero(a, at, b, other):
    if tl.abs(a) == tl.abs(b):
        return (a if at < other else b), tl.minimum(at, other)
    wins = tl.abs(a) < tl.abs(b)
    return tl.where(wins, a, b), tl.where(wins, at, other)


def test_a_scan_keeps_the_order_of_its_combiners_operands():
    @triton.jit
    def kernel(scales, shifts, out):
        at = tl.arange(0, 128)
        pair = tl.load(scales + at), tl.load(shifts + at)
        tl.store(out + at, tl.associative_scan(pair, 0, compose)[1])
        tl.store(out + 128 + at, tl.associative_scan(pair, 0, compose, reverse=True)[1])

    scales, shifts = RANDOM.choice(np.int32([-3, -1, 1, 5]), (2, 128))
    launch(kernel, scales, shifts, out := np.zeros((2, 128), np.int32))
    for row, order in zip(out, (range(128), reversed(range(128))), strict=True):
        state = 0
        for n in order:
            state = (state * int(scales[n]) + int(shifts[n]) + 2**31) % 2**32 - 2**31
            assert row[n] == state


def test_a_reduction_of_pairs_whose_combiner_branches():
    @triton.jit
    def kernel(x, values, places):
        rows, columns = tl.arange(0, 8), tl.arange(0, 128)[None, :]
        tile = tl.load(x + rows[:, None] * 128 + columns)
        value, place = tl.reduce((tile, tl.broadcast_to(columns, (8, 128))), 1, nearer_zero)
        tl.store(values + rows, value)
        tl.store(places + rows, place)

    x, (values, places) = RANDOM.integers(-40, 40, (8, 128), np.int32), np.zeros((2, 8), np.int32)
    launch(kernel, x, values, places)
    np.testing.assert_array_equal(places, abs(x).argmin(1))
    np.testing.assert_array_equal(values, x[np.arange(8), places])


def test_early_returns():
    @triton.jit
    def kernel(out):
        program = tl.program_id(0)
        if program > 1:
            if program == 3:
                return
            tl.store(out + 8 + program, 7)
        elif program == 0:
            return
        tl.store(out + program, 1)

    launch(kernel, out := np.zeros(13, np.int32), grid=(5,))
    assert out.tolist() == [0, 1, 1, 0, 1, 0, 0, 0, 0, 0, 7, 0, 7]


def test_atomics_and_a_lock_between_programs():
    @triton.jit
    def kernel(counts, halves, lock, guarded, tickets):
        at = tl.arange(0, 8)
        tl.atomic_add(counts + at % 3, 1, mask=at < 7)
        tl.atomic_add(halves + at // 4, tl.full((8,), 0.25, tl.float16))
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(guarded + at, tl.load(guarded + at) + at)
        tl.atomic_xchg(lock, 0)
        tl.store(tickets + tl.atomic_add(lock + 1, 1), tl.program_id(0))

    counts, lock, guarded, tickets = (np.zeros(n, np.int32) for n in (3, 2, 8, 500))
    launch(kernel, counts, halves := np.zeros(2, np.float16), lock, guarded, tickets, grid=(500,))
    assert (counts.tolist(), halves.tolist()) == ([1500, 1000, 1000], [500, 500])
    assert (guarded.tolist(), sorted(tickets)) == ([*range(0, 4000, 500)], [*range(500)])


def test_random_numbers_are_philox():
    @triton.jit
    def kernel(words, uniform):
        a, b, c, d = tl.randint4x(0, tl.arange(0, 1))
        tl.store(words + tl.arange(0, 4), tl.join(tl.join(a, c), tl.join(b, d)).reshape(4))
        tl.store(uniform + tl.arange(0, 4096), tl.rand(7, tl.arange(0, 4096)))

    launch(kernel, words := np.zeros(4, np.uint32), uniform := np.zeros(4096, np.float32))
    # Philox4x32-10's known answer for a key and a counter of zeros.
    assert words.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert 0 <= uniform.min() < 0.01 < 0.99 < uniform.max() < 1


def test_math_and_libdevice():
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 32)
        v = tl.load(x + at)
        tl.store(out + at, tl.erf(v) + tl.rsqrt(v * v + 1))
        tl.store(out + 32 + at, libdevice.tanh(v) + libdevice.pow(tl.abs(v), v))
        tl.store(out + 64 + at, libdevice.round(v) + libdevice.ldexp(v, at - 16))
        tl.store(out + 96 + at, tl.clamp(v, -0.5, 1.0) + v % 0.75)

    x = np.linspace(-3.5, 4.25, 32, dtype=np.float32)
    launch(kernel, x, out := np.zeros((4, 32), np.float32))
    wanted = [
        np.vectorize(math.erf)(x) + (x * x + 1) ** -0.5,
        np.tanh(x) + abs(x) ** x,
        np.trunc(x + np.copysign(0.5, x)) + np.ldexp(x, np.arange(32) - 16),
        x.clip(-0.5, 1) + np.fmod(x, 0.75),
    ]
    np.testing.assert_allclose(out, wanted, rtol=1e-5, atol=1e-6)


def test_integers_follow_triton():
    @triton.jit
    def kernel(x, out, divisor, large):
        at = tl.arange(0, 8)
        v = tl.load(x + at)
        tl.store(out + at, v // divisor * 100 + v % divisor)
        tl.store(out + 8 + at, tl.sort(v) + (large >> 62).to(tl.int32))
        tl.store(out + 16 + at, tl.histogram(tl.abs(v), 8))

    x = np.int32([-7, 7, -1, 0, 5, -6, 9, 1])
    launch(kernel, x, out := np.zeros((3, 8), np.int32), 3, 2**64 - 1)
    assert out[0].tolist() == [-201, 201, -1, 0, 102, -200, 300, 1]
    assert out[1:].tolist() == [sorted(x + 3), [1, 2, 0, 0, 0, 1, 1, 2]]


def test_a_descriptor_pads_and_clips():
    @triton.jit
    def kernel(x, out):
        source = tl.make_tensor_descriptor(x, [5, 12], [12, 1], [8, 16])
        target = tl.make_tensor_descriptor(out, [6, 16], [16, 1], [8, 16])
        target.store([0, 0], source.load([1, 4]) + 1)

    x, out = RANDOM.random((5, 12), np.float32), np.zeros((7, 16), np.float32)
    launch(kernel, x, out)
    np.testing.assert_array_equal(out[:6], np.pad(x[1:, 4:], ((0, 2), (0, 8))) + 1)
    assert not out[6].any()


def test_a_block_pointer_pads_where_triton_has_them():
    @triton.jit
    def kernel(x, out):
        block = tl.make_block_ptr(x, (5,), (1,), (0,), (4,), (0,))
        tile = tl.load(tl.advance(block, (3,)), boundary_check=(0,), padding_option="zero")
        tl.store(out + tl.arange(0, 4), tile)

    x, out = np.float32([1, 2, 3, 4, 5]), np.ones(4, np.float32)
    try:
        launch(kernel, x, out)
    except lanewise.CompileError as error:
        assert "Block pointers have been removed" in error.problem
    else:
        assert out.tolist() == [4, 5, 0, 0]


def test_a_pointer_that_is_chosen_or_loaded_finds_its_array():
    @triton.jit
    def kernel(a, b, table, out):
        at = tl.arange(0, 4)
        tl.store(out + at, tl.load(tl.where(at < 2, a + at, b + at)))
        tl.store(out + 4, tl.load(tl.load(table).to(tl.pointer_type(tl.int32))))

    a, b, out = np.int32([1, 2]), np.int32([5, 6, 7, 8]), np.zeros(5, np.int32)
    launch(kernel, a, b, np.int64([b.ctypes.data + 4]), out)
    assert out.tolist() == [1, 2, 7, 8, 6]
    with pytest.raises(lanewise.KernelError, match="in no array"):
        launch(kernel, a, b, np.int64([8]), out)


def test_device_print(capsys):
    @triton.jit
    def kernel(x):
        tl.device_print("100% of x", tl.load(x + tl.arange(0, 2)))
        tl.device_print("id", tl.program_id(0) - 1)

    launch(kernel, np.float16([1.5, -2]))
    assert capsys.readouterr().out.splitlines() == [
        "pid (0, 0, 0) idx (0) 100% of x: 1.500000",
        "pid (0, 0, 0) idx (1) 100% of x: -2.000000",
        "pid (0, 0, 0) idx () id: -1",
    ]
