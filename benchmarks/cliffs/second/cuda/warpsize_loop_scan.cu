// A running sum, modulo 2^32, of each warp's words.
// Launch: grid 32, block 128.
// Arguments: x u32[4096], out u32[4096].
extern "C" __global__ void good(const unsigned* x, unsigned* out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, s = x[i];
    for (int d = 1; d < 32; d <<= 1) {
        unsigned below = __shfl_up_sync(0xffffffffu, s, d);
        if ((threadIdx.x & 31) >= d) s += below;
    }
    out[i] = s;
}

extern "C" __global__ void cliff(const unsigned* x, unsigned* out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, s = x[i];
    for (int d = 1; d < warpSize; d <<= 1) {
        unsigned below = __shfl_up_sync(0xffffffffu, s, d);
        if (threadIdx.x % warpSize >= d) s += below;
    }
    out[i] = s;
}
