// A damped running sum down each column. No buffers overlap.
// Launch: grid 16, block 128.
// Arguments: x f64[81920], damping f64[1], out f64[81920], n = 2048, len = 40.
extern "C" __global__ void good(const double* x, const double* damping, double* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double a = *damping, before = x[i], s = before;
    out[i] = s;
    for (int r = 1; r < len; ++r) {
        double v = x[r * n + i];
        out[r * n + i] = s = fma(a, s, v - before);
        before = v;
    }
}

extern "C" __global__ void cliff(const double* x, const double* damping, double* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = x[i];
    for (int r = 1; r < len; ++r)
        out[r * n + i] = fma(*damping, out[(r - 1) * n + i], x[r * n + i] - x[(r - 1) * n + i]);
}
