// Rotates each column's pairs by the column's own angle.
// Launch: grid 16, block 128.
// Arguments: x f64[131072], angle f64[2048], out f64[65536], n = 2048, len = 32.
extern "C" __global__ void good(const double* x, const double* angle, double* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double c = cos(angle[i]), s = sin(angle[i]);
    for (int r = len - 1; r >= 0; --r) out[r * n + i] = c * x[2 * r * n + i] - s * x[(2 * r + 1) * n + i];
}

extern "C" __global__ void cliff(const double* x, const double* angle, double* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double a = angle[i];
    for (int r = len - 1; r >= 0; --r)
        out[r * n + i] = cos(a) * x[2 * r * n + i] - sin(a) * x[(2 * r + 1) * n + i];
}
