// Negates up to 6 values per thread; the last tile is partial.
// Launch: grid 64, block 128.
// Arguments: x i32[49000], out i32[49000], n = 49000.
extern "C" __global__ void good(const int* __restrict__ x, int* __restrict__ out, int n) {
    int i = blockIdx.x * 768 + threadIdx.x;
    if (i + 5 * 128 < n) {
#pragma unroll
        for (int k = 0; k < 6; ++k) out[i + 128 * k] = -x[i + 128 * k];
    } else {
#pragma unroll 1
        for (; i < n; i += 128) out[i] = -x[i];
    }
}

extern "C" __global__ void cliff(const int* __restrict__ x, int* __restrict__ out, int n) {
    int i = blockIdx.x * 768 + threadIdx.x;
    for (int k = 0; k < 6; ++k, i += 128) {
        if (i >= n) return;
        out[i] = -x[i];
    }
}
