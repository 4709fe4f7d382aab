// Adds two arrays, six values per thread, and writes the sums in reverse. No buffers overlap.
// Launch: grid 32, block 128.
// Arguments: a f64[24576], b f64[24576], out f64[24576], n = 24576.
extern "C" __global__ void good(const double* a, const double* b, double* out, int n) {
    int i = blockIdx.x * 768 + threadIdx.x;
    double u[6], v[6];
    for (int k = 0; k < 6; ++k) { u[k] = a[i + 128 * k]; v[k] = b[i + 128 * k]; }
    for (int k = 0; k < 6; ++k) out[n - 1 - i - 128 * k] = u[k] + v[k];
}

extern "C" __global__ void cliff(const double* a, const double* b, double* out, int n) {
    int i = blockIdx.x * 768 + threadIdx.x;
    for (int k = 0; k < 6; ++k, i += 128) out[n - 1 - i] = a[i] + b[i];
}
