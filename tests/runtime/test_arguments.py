"""What a launch accepts, and that each variant runs only where its facts hold."""

import collections
import enum

import numpy as np
import pytest

import lanewise
from lanewise import LaunchError, cuda
from lanewise.ir.signature import ELEMENT_TYPES
from lanewise.passes.launch_facts import Fact
from lanewise.runtime import dispatch
from lanewise.runtime.cpu.launcher import key_of
from lanewise.runtime.cpu.survey import facts_in


@cuda.jit
def put(value, out):
    out[0] = value


@cuda.jit
def copy_2d(source, target):
    x, y = cuda.grid(2)
    if y < source.shape[0] and x < source.shape[1]:
        target[y, x] = source[y, x]


@pytest.mark.parametrize("dtype", ELEMENT_TYPES, ids=str)
def test_a_numpy_scalar_keeps_its_bits(dtype):
    limits = {"b": None, "f": np.finfo}.get(dtype.kind, np.iinfo)
    for value in (limits(dtype).min, limits(dtype).max, 3) if limits else (True, False):
        put[1, 1](dtype.type(value), out := np.zeros(1, dtype))
        assert out[0] == dtype.type(value)


class Colour(enum.IntEnum):
    RED = 7


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(-5, "i8"), (2**40, "i8"), (2**64 - 1, "u8"), (0.1, "f8"), (True, "?"), (Colour.RED, "i8")],
)
def test_python_numbers(value, dtype):
    for _ in range(2):
        put[1, 1](value, out := np.zeros(1, dtype))
        assert out[0] == value


def test_tuples_none_and_defaults():
    @cuda.jit
    def kernel(pair, nothing, out, extra=100):
        if nothing is None:
            out[0] = pair[0] + pair[1][0][1] + extra

    out = np.zeros(1)
    for extra in (), (), (5,):
        kernel[1, 1]((1, (np.array([2.0, 3.0]),)), None, out, *extra)
        assert out[0] == 4 + sum(extra or [100])


def test_named_tuples_keep_their_own_fields():
    @cuda.jit
    def kernel(point, out):
        out[0] = point.x - point.y

    for fields, expected in ("x y", 4), ("y x", -4):
        point = collections.namedtuple("Point", fields)(5, 1)
        for _ in range(2):
            kernel[1, 1](point, out := np.zeros(1))
            assert out[0] == expected


LAYOUTS = {
    "contiguous": lambda x: x,
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "padded rows": lambda x: np.pad(x, ((0, 0), (0, 3)))[:, :-3],
    "every other": lambda x: x.repeat(2, 1)[:, ::2],
    "misaligned": lambda x: np.frombuffer(bytearray(b"." + x.tobytes()), x.dtype, offset=1).reshape(
        x.shape
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_of_any_strides(layout):
    numbers = np.arange(5 * 70, dtype=np.float32).reshape(5, 70)
    source, target = LAYOUTS[layout](numbers), LAYOUTS[layout](np.zeros_like(numbers))
    copy_2d[(3, 2), (32, 4)](source, target)
    np.testing.assert_array_equal(target, numbers)


def test_facts():
    x = np.zeros((4, 6), np.float32)
    everything = ~Fact.NON_NEGATIVE

    def lacking(*arguments):
        return [everything & ~facts for facts in facts_in(key_of(arguments))]

    assert lacking(x[:2], x[2:]) == [Fact(0)] * 2
    assert lacking(x[:3], x[2:]) == [Fact.EXCLUSIVE] * 2
    assert lacking(x[1::-1], x[:1]) == [Fact.EXCLUSIVE | Fact.CONTIGUOUS, Fact.EXCLUSIVE]
    assert lacking(x.T) == [Fact.CONTIGUOUS | Fact.DENSE_ROWS]
    huge = np.broadcast_to(np.float32(0), (2**31,))
    assert lacking(huge) == [Fact.SMALL | Fact.CONTIGUOUS | Fact.DENSE_ROWS | Fact.WRITABLE]
    far_apart = np.lib.stride_tricks.as_strided(x, (2**16, 2**16), (2**16 * x.itemsize, x.itemsize))
    assert lacking(far_apart) == [Fact.SMALL]
    small, positive = Fact.SMALL, Fact.NON_NEGATIVE
    numbers = 2**30 - 1, 2**30, -(2**30), -(2**30) - 1, np.uint32(2**32 - 1), 1.0
    assert facts_in(key_of(numbers)) == (small | positive, positive, small, 0, small, 0)


def test_overlapping_arguments_do_not_use_the_variant_for_separate_ones():
    @cuda.jit
    def accumulate(step, total, n):
        for _ in range(n):
            total[0] += step[0]

    a, b = np.ones(1), np.ones(1)
    accumulate[1, 1](a, b, 5)
    accumulate[1, 1](a, a, 5)
    assert (a[0], b[0]) == (32, 6)


def test_variants_stop_multiplying(monkeypatch):
    @cuda.jit
    def add(a, b, out):
        out[0] = a // 2 + b // 2

    monkeypatch.setattr(dispatch, "MAX_VARIANTS", 2)
    for a in 5, -5, 2**40:
        for b in 7, -(2**40):
            add[1, 1](a, b, out := np.zeros(1, np.int64))
            assert out[0] == a // 2 + b // 2
    assert len(add._loaded) == 3


def test_dlpack_objects_and_subclasses_are_not_copied():
    class Tensor:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    out = np.zeros(1)
    for number, wrapped in enumerate([Tensor(out), out.view(np.recarray)], 1):
        put[1, 1](number, wrapped)
        assert out[0] == number


def test_a_repeated_launch_converts_its_arguments_as_the_first_did():
    @cuda.jit("void(complex128[:], int8, complex128)")
    def kernel(out, n, z):
        out[0] += n * z

    out = np.zeros(1, complex)
    for n, z in (np.int64(2), 1j), (np.int64(3), np.complex64(2j)), (np.float32(4), 1 + 0j):
        kernel[1, 1](out, n, z)
    assert out[0] == 4 + 8j
    with pytest.raises(lanewise.LaunchError, match="does not fit"):
        kernel[1, 1](out, np.int64(300), 1j)


def test_a_signature_converts_numbers():
    @cuda.jit("void(float32, uint8, float64[:])")
    def kernel(x, n, out):
        out[0], out[1] = x, n

    out = np.zeros(2)
    for x, n in (0.1, 255), (0.2, 200), (3, np.int64(1)), (np.float64(0.3), True), (4, 2.0):
        kernel[1, 1](x, n, out)
        assert out.tolist() == [np.float32(x), n]
    for n in 256, -1, 0.5:
        with pytest.raises(LaunchError, match="`n`"):
            kernel[1, 1](1.0, n, out)
    with pytest.raises(LaunchError, match=r"`out` is float32\[:\], not float64\[:\]"):
        kernel[1, 1](1.0, 1, out.astype(np.float32))


def test_the_signature_that_fits_is_chosen():
    @cuda.jit(["void(float32, float64[:])", "void(float64, float64[:])", "void(int8, int32[:])"])
    def kernel(x, out):
        out[0] = x

    kernel[1, 1](0.1, reals := np.zeros(1))
    kernel[1, 1](9, integers := np.zeros(1, np.int32))
    assert (reals[0], integers[0]) == (0.1, 9)


@pytest.mark.parametrize(
    "wrong",
    [
        [1],
        "text",
        np.str_("a"),
        2**64,
        np.zeros(1, ">f4"),
        np.zeros(1, object),
        np.zeros(1, "U1"),
    ],
    ids=repr,
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(LaunchError, match="`value`"):
        put[1, 1](wrong, np.zeros(1))


@pytest.mark.parametrize("arguments", [(), (1,), (1, np.zeros(1), 2)])
def test_the_wrong_number_of_arguments(arguments):
    with pytest.raises(LaunchError, match=r"Pass \(value, out\)"):
        put[1, 1](*arguments)


def test_too_many_words():
    with pytest.raises(LaunchError, match="more than 4096 words"):
        put[1, 1](tuple(range(5000)), np.zeros(1))


def test_a_read_only_array_may_be_read_but_not_written():
    frozen, target = np.ones((2, 2)), np.zeros((2, 2))
    frozen.flags.writeable = False
    copy_2d[1, (2, 2)](frozen, target)
    assert target.all()
    with pytest.raises(LaunchError, match="`target`, which is read-only"):
        copy_2d[1, (2, 2)](target * 2, frozen)
    assert (frozen == 1).all()


def test_atomics_need_alignment():
    @cuda.jit
    def count(total):
        cuda.atomic.add(total, 0, 1)

    with pytest.raises(LaunchError, match="`total` is misaligned"):
        count[1, 1](np.frombuffer(bytearray(9), np.int64, offset=1))


def test_device_arrays_are_copies():
    host = np.arange(6.0).reshape(2, 3)
    source, target = cuda.to_device(host), cuda.device_array((3, 2), lanewise.types.float64)
    host[:] = 0
    with cuda.stream().auto_synchronize() as stream:
        copy_2d[1, (3, 2), stream](source, target.T)
    cuda.synchronize()
    assert target.copy_to_host().tolist() == [[0, 3], [1, 4], [2, 5]]
    assert target[1:].copy_to_host(np.empty((2, 2))).tolist() == [[1, 4], [2, 5]]
    assert target[2, 1] == 5
    with pytest.raises(lanewise.Error, match="cannot copy"):
        target.copy_to_host(np.empty((3, 2), np.float32))
