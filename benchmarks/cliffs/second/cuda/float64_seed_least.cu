// The least size of an entry in each column, or one if all are larger.
// Launch: grid 16, block 128.
// Arguments: x f32[98304], out f32[2048], n = 2048, len = 48.
extern "C" __global__ void good(const float* x, float* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float least = 1.0f;
    for (int r = 0; r < len; ++r) least = fminf(least, fabsf(x[r * n + i]));
    out[i] = least + 2.0f;
}

extern "C" __global__ void cliff(const float* x, float* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    auto least = 1.0;
    for (int r = 0; r < len; ++r) least = fmin(least, fabs((double)x[r * n + i]));
    out[i] = least + 2.0;
}
