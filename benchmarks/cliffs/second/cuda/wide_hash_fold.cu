// Hashes each column of bytes to 32 bits.
// Launch: grid 16, block 128.
// Arguments: x u8[81920], out u32[2048], n = 2048, len = 40.
extern "C" __global__ void good(const unsigned char* x, unsigned* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned h = 2166136261u;
    for (int r = 0; r < len; ++r) { h = (h ^ x[r * n + i]) * 16777619u; h = h << 7 | h >> 25; }
    out[i] = h;
}

extern "C" __global__ void cliff(const unsigned char* x, unsigned* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned long long h = 2166136261u;
    for (int r = 0; r < len; ++r) {
        h = (h ^ x[r * n + i]) * 16777619u % (1ull << 32);
        h = (h << 7 | h >> 25) & 0xffffffffu;
    }
    out[i] = h;
}
