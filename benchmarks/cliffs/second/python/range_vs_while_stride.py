"""Each thread sums its share of a vector, in a grid-stride loop.

Launch: grid 8, block 128.
Arguments: x f64[50000], out f64[1024].
CUDA C also takes: n = 50000.
"""

from numba import cuda, float64, uint64

SIGNATURE = (float64[::1], float64[::1])


def good(x, out):
    i, step, s = uint64(cuda.grid(1)), uint64(cuda.gridsize(1)), 0.0
    while i < uint64(x.size):
        s += x[i]
        i += step
    out[cuda.grid(1)] = s


def cliff(x, out):
    s = 0.0
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        s += x[i]
    out[cuda.grid(1)] = s


CUDA_SOURCE = """
extern "C" __global__ void same(const double* x, double* out, int n) {
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    double s = 0;
    for (int i = first; i < n; i += gridDim.x * blockDim.x) s += x[i];
    out[first] = s;
}
"""
