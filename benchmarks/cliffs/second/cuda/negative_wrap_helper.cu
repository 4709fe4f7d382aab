// Sums 16 neighbours through a helper that counts negative indices from the end. None is negative.
// Launch: grid 32, block 128.
// Arguments: x f32[4112], out f32[4096], n = 4112.
__device__ __forceinline__ float at(const float* x, int n, int i) { return x[i < 0 ? i + n : i]; }

extern "C" __global__ void good(const float* x, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float s = 0;
    for (int k = 0; k < 16; ++k) s += x[i + k];
    out[i] = s;
}

extern "C" __global__ void cliff(const float* x, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float s = 0;
    for (int k = 0; k < 16; ++k) s += at(x, n, i + k);
    out[i] = s;
}
