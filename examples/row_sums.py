import numpy as np
from numba import cuda


@cuda.jit
def row_sums(x, out):
    i = cuda.grid(1)
    for k in range(x.shape[1]):
        out[i] += x[i, k]


row_sums[64, 256](np.ones((16384, 256), np.float32), np.zeros(16384, np.float32))
