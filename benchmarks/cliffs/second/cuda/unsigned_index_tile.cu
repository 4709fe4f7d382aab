// Sums a 4 x 6 window of an image that has room for every window.
// Launch: grid 4x8, block 32x4.
// Arguments: x f32[4900], out f32[4096], pitch = 140.
extern "C" __global__ void good(const float* x, float* out, int pitch) {
    int c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;
    float s = 0;
    for (int a = 0; a < 4; ++a) {
        const float* row = x + (r + a) * pitch + c;
        for (int b = 0; b < 6; ++b) s += row[b];
    }
    out[r * 128 + c] = s;
}

extern "C" __global__ void cliff(const float* x, float* out, unsigned pitch) {
    unsigned c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;
    float s = 0;
    for (unsigned a = 0; a < 4; ++a)
        for (unsigned b = 0; b < 6; ++b) s += x[(r + a) * pitch + c + b];
    out[r * 128 + c] = s;
}
