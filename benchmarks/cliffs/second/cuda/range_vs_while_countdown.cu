// Sums each column from the bottom, with a count of the passes that are left.
// Launch: grid 16, block 128.
// Arguments: x f32[102400], out f32[2048], n = 2048, len = 50.
extern "C" __global__ void good(const float* x, float* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float s = 0;
    for (int r = len - 1; r >= 0; --r) s += x[r * n + i];
    out[i] = s;
}

extern "C" __global__ void cliff(const float* x, float* out, long long n, long long len) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x, r = len - 1, left = len;
    float s = 0;
    while (left-- > 0) {
        s += x[(r < 0 ? r + len : r) * n + i];
        --r;
    }
    out[i] = s;
}
