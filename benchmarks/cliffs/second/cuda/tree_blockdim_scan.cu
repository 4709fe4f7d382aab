// A running sum, modulo 2^32, of each block's 128 words.
// Launch: grid 32, block 128.
// Arguments: x u32[4096], out u32[4096].
template <typename Size>
__device__ __forceinline__ void scan(const unsigned* x, unsigned* out, Size size) {
    __shared__ unsigned part[2][128];
    int t = threadIdx.x, from = 0;
    part[0][t] = x[blockIdx.x * size() + t];
    __syncthreads();
    for (int d = 1; d < size(); d <<= 1, from ^= 1) {
        part[from ^ 1][t] = part[from][t] + (t >= d ? part[from][t - d] : 0);
        __syncthreads();
    }
    out[blockIdx.x * size() + t] = part[from][t];
}

extern "C" __global__ void good(const unsigned* x, unsigned* out) {
    scan(x, out, [] { return 128; });
}

extern "C" __global__ void cliff(const unsigned* x, unsigned* out) {
    scan(x, out, [] { return (int)blockDim.x; });
}
