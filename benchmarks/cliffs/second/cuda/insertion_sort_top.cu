// The fourth largest of each column, from a sorted list of the best four so far.
// Launch: grid 16, block 128.
// Arguments: x f32[81920], out f32[2048], n = 2048, len = 40.
extern "C" __global__ void good(const float* x, float* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float best[4] = {-2, -2, -2, -2};
    for (int r = 0; r < len; ++r) {
        float v = x[r * n + i];
#pragma unroll
        for (int p = 0; p < 4; ++p) { float low = fminf(best[p], v); best[p] = fmaxf(best[p], v); v = low; }
    }
    out[i] = best[3];
}

extern "C" __global__ void cliff(const float* x, float* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float best[4] = {-2, -2, -2, -2};
    for (int r = 0; r < len; ++r) {
        float v = x[r * n + i];
        if (v <= best[3]) continue;
        int p = 3;
        for (; p > 0 && best[p - 1] < v; --p) best[p] = best[p - 1];
        best[p] = v;
    }
    out[i] = best[3];
}
