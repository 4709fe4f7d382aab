"""A kernel on each block of a Dask array, in the processes of a local cluster."""

import dask.array
import numpy as np
from dask.distributed import Client

from lanewise import cuda


@cuda.jit
def running_maximum(block, out):
    row = cuda.grid(1)
    if row < block.shape[0]:
        highest = block[row, 0]
        for column in range(block.shape[1]):
            highest = max(highest, block[row, column])
            out[row, column] = highest


def of_block(block):
    out = np.empty_like(block)
    running_maximum.forall(len(block))(block, out)
    return out


if __name__ == "__main__":
    data = np.random.default_rng(0).normal(size=(4000, 100))
    with Client(n_workers=2, threads_per_worker=2, dashboard_address=None):
        blocks = dask.array.from_array(data, chunks=(500, -1))
        result = blocks.map_blocks(of_block, meta=data[:0]).compute()
    np.testing.assert_array_equal(result, np.maximum.accumulate(data, axis=1))
    print("Every block agrees with NumPy.")
