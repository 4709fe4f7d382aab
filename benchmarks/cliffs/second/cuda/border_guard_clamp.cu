// The largest of 11 neighbours in a signal, whose ends repeat.
// Launch: grid 128, block 128.
// Arguments: x i32[16300], out i32[16300], n = 16300.
extern "C" __global__ void good(const int* __restrict__ x, int* __restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, top = 0;
    if (i >= n) return;
    if (i >= 5 && i + 5 < n) {
        for (int d = -5; d <= 5; ++d) top = max(top, x[i + d]);
    } else {
#pragma unroll 1
        for (int j = max(i - 5, 0); j <= min(i + 5, n - 1); ++j) top = max(top, x[j]);
    }
    out[i] = top;
}

extern "C" __global__ void cliff(const int* __restrict__ x, int* __restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, top = 0;
    if (i >= n) return;
    for (int d = -5; d <= 5; ++d) top = max(top, x[min(max(i + d, 0), n - 1)]);
    out[i] = top;
}
