// Odd threads hash their column from the top, and even ones from the bottom.
// Launch: grid 16, block 128.
// Arguments: x u32[81920], out u32[2048], n = 2048, len = 40.
extern "C" __global__ void good(const unsigned* x, unsigned* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int at = i % 2 ? i : (len - 1) * n + i, step = i % 2 ? n : -n;
    unsigned h = 0, factor = i % 2 ? 31 : 37;
    for (int r = 0; r < len; ++r, at += step) h = h * factor + x[at];
    out[i] = h;
}

extern "C" __global__ void cliff(const unsigned* x, unsigned* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned h = 0;
    if (i % 2) {
        for (int r = 0; r < len; ++r) h = h * 31 + x[r * n + i];
        out[i] = h;
    } else {
        for (int r = len - 1; r >= 0; --r) h = h * 37 + x[r * n + i];
        out[i] = h;
    }
}
