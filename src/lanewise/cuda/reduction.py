"""`cuda.reduce`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lanewise.cuda.device import blockIdx, gridDim, shared, syncthreads, threadIdx
from lanewise.errors import Error
from lanewise.runtime.arrays import device_array
from lanewise.runtime.python_kernels import jit

_THREADS = 128
_MAX_BLOCKS = 512


class Reduce:
    """Folds an array with a function of two numbers, which must be associative and commutative."""

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        @jit
        def fold(items: Any, totals: Any, init: Any) -> None:
            """Each block has at least one item."""
            partial, own = shared.array(_THREADS, items.dtype), threadIdx.x
            first, step = blockIdx.x * _THREADS, gridDim.x * _THREADS
            count = min(len(items) - first, _THREADS)
            if own < count:
                total = items[first + own]
                for position in range(first + own + step, len(items), step):
                    total = items.dtype.type(functor(total, items[position]))
                partial[own] = total
            half = _THREADS // 2
            while half:
                syncthreads()
                if own < half and own + half < count:
                    partial[own] = functor(partial[own], partial[own + half])
                half //= 2
            if own == 0:
                totals[blockIdx.x] = partial[0] if init is None else functor(init, partial[0])

        self._fold = fold

    def __call__(
        self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: object = 0
    ) -> Any:
        """Gives the result, or with `res` leaves it in that device array's first element."""
        if arr.ndim != 1:
            raise Error(f"`reduce` cannot take an array of {arr.ndim} axes", "Flatten it first.")
        items, init = arr[:size], arr.dtype.type(init)
        result = device_array(1, arr.dtype) if res is None else res
        if not len(items):
            result[0] = init
        else:
            if (blocks := min(len(items) // _THREADS, _MAX_BLOCKS)) > 1:
                totals = device_array(blocks, arr.dtype)
                self._fold[blocks, _THREADS, stream](items, totals, None)
                items = totals
            self._fold[1, _THREADS, stream](items, result, init)
        return result[0] if res is None else None
