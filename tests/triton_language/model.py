"""Runs the source of a generated Triton kernel on NumPy, one program after another."""

import itertools
import linecache
from types import SimpleNamespace

import numpy as np
import triton
import triton.language


class Pointer:
    __array_ufunc__ = None

    def __init__(self, array, offsets=0):
        self.array, self.offsets = array, offsets

    def __add__(self, offsets):
        return Pointer(self.array, self.offsets + offsets)


def load(pointer, mask=True, other=0):
    return np.where(mask, pointer.array[np.where(mask, pointer.offsets, 0)], other)


def store(pointer, values, mask=True):
    offsets, values, mask = np.broadcast_arrays(pointer.offsets, values, mask)
    pointer.array[offsets[mask]] = values[mask]


def cumsum(x, axis, reverse):
    turn = (lambda y: np.flip(y, axis)) if reverse else (lambda y: y)
    return turn(np.cumsum(turn(x), axis, x.dtype))


LANGUAGE = {
    **{name: getattr(np, name) for name in ("where", "zeros", "reshape", "broadcast_to")},
    **{name: getattr(np, name) for name in ("int32", "float32", "maximum", "max")},
    "load": load,
    "store": store,
    "cumsum": cumsum,
    "gather": np.take_along_axis,
    "arange": lambda start, end: np.arange(start, end, dtype=np.int32),
    "sum": lambda x, axis=None, keep_dims=False: x.sum(axis, x.dtype, keepdims=keep_dims),
    "trans": np.transpose,
    "cast": lambda x, dtype: x.astype(dtype),
    "join": lambda a, b: np.stack([a, b], -1),
    "split": lambda x: (x[..., 0], x[..., 1]),
    "dot": lambda a, b, c=0: a @ b + c,
}


def _defined(source, language):
    name = f"<generated {hash(source)}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    scope = {"tl": language, "__name__": __name__}
    exec(compile(source, name, "exec"), scope)
    return scope["kernel"]


def jitted(source):
    return triton.jit(_defined(source, triton.language))


def run(source, grid, arguments):
    language = SimpleNamespace(**LANGUAGE)
    kernel = _defined(source, language)
    given = [Pointer(x.reshape(-1)) if isinstance(x, np.ndarray) else x for x in arguments]
    for program in itertools.product(*map(range, grid)):
        language.program_id = program.__getitem__
        with np.errstate(all="ignore"):
            kernel(*given)
