// Lowers each column's minimum and counts its odd entries. No buffers overlap.
// Launch: grid 16, block 128.
// Arguments: x i32[102400], low i32[2048], odd u32[2048], n = 2048, len = 50.
extern "C" __global__ void good(const int* x, int* low, unsigned* odd, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, least = low[i];
    unsigned count = odd[i];
    for (int r = 0; r < len; ++r) {
        int v = x[r * n + i];
        least = min(least, v);
        count += v & 1;
    }
    low[i] = least;
    odd[i] = count;
}

extern "C" __global__ void cliff(const int* x, int* low, unsigned* odd, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, r = 0;
    while (r < len) {
        if (x[r * n + i] < low[i]) low[i] = x[r * n + i];
        odd[i] += x[r * n + i] & 1;
        ++r;
    }
}
