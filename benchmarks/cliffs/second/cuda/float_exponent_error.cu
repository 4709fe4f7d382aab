// The squared difference of two signals. A power is not correctly rounded, so last bits may differ.
// Launch: grid 32, block 128.
// Arguments: x f32[4096], y f32[4096], out f32[4096].
extern "C" __global__ void good(const float* x, const float* y, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float d = x[i] - y[i];
    out[i] = d * d;
}

extern "C" __global__ void cliff(const float* x, const float* y, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = pow(x[i] - y[i], 2);
}
