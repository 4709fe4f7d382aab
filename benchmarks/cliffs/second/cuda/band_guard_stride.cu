// Each thread sums every eighth entry of its column, from its own phase up to its own row.
// Launch: grid 16, block 128.
// Arguments: x f64[262144], out f64[2048], n = 2048, len = 128.
extern "C" __global__ void good(const double* x, double* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, last = i / 32;
    double s = 0;
    for (int r = i & 7; r < min(last + 1, len); r += 8) s += x[r * n + i];
    out[i] = s;
}

extern "C" __global__ void cliff(const double* x, double* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, last = i / 32;
    double s = 0;
    for (int r = 0; r < len; ++r) {
        if (r > last) continue;
        if (r % 8 == (i & 7)) s += x[r * n + i];
    }
    out[i] = s;
}
