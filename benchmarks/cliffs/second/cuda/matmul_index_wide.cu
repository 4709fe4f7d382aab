// A product with the first factor transposed, one thread per output.
// Launch: grid 2x8, block 32x4.
// Arguments: a f32[1536], b f32[3072], out f32[2048], m = 32, n = 64, len = 48.
extern "C" __global__ void good(const float* a, const float* b, float* out, int m, int n, int len) {
    int c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;
    float s = 0;
    for (int k = 0; k < len; ++k) s = fmaf(a[k * m + r], b[k * n + c], s);
    out[r * n + c] = s;
}

extern "C" __global__ void cliff(const float* a, const float* b, float* out, size_t m, size_t n, size_t len) {
    size_t c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;
    float s = 0;
    for (size_t k = 0; k != len; ++k) s = fmaf(a[k * m + r], b[k * n + c], s);
    out[r * n + c] = s;
}
