// One block per row of 700: each thread keeps its values, and scales them by their sum of squares.
// Launch: grid 64, block 128.
// Arguments: x f32[44800], out f32[44800].
extern "C" __global__ void good(const float* x, float* out) {
    unsigned first = blockIdx.x * 700 + threadIdx.x;
    float v[6], s = 0;
#pragma unroll
    for (int k = 0; k < 6; ++k)
        if (k < 5 || threadIdx.x < 60) { v[k] = x[first + 128 * k]; s = fmaf(v[k], v[k], s); }
#pragma unroll
    for (int k = 0; k < 6; ++k)
        if (k < 5 || threadIdx.x < 60) out[first + 128 * k] = v[k] * s;
}

extern "C" __global__ void cliff(const float* x, float* out) {
    unsigned first = blockIdx.x * 700;
    float v[6], s = 0;
    for (unsigned c = threadIdx.x; c < 700; c += blockDim.x) {
        v[c / blockDim.x] = x[first + c];
        s = fmaf(v[c / blockDim.x], v[c / blockDim.x], s);
    }
    for (unsigned c = threadIdx.x; c < 700; c += blockDim.x) out[first + c] = v[c / blockDim.x] * s;
}
