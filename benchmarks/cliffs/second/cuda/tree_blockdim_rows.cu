// Sums the 16 rows of each block's tile of 32 columns.
// Launch: grid 16, block 32x16.
// Arguments: x f32[8192], out f32[512].
extern "C" __global__ void good(const float* x, float* out) {
    __shared__ float tile[16][32];
    int c = threadIdx.x, r = threadIdx.y;
    tile[r][c] = x[(blockIdx.x * 16 + r) * 32 + c];
    for (int rows = 16; rows > 1; rows /= 2) {
        __syncthreads();
        if (r < rows / 2) tile[r][c] += tile[r + rows / 2][c];
    }
    if (r == 0) out[blockIdx.x * 32 + c] = tile[0][c];
}

extern "C" __global__ void cliff(const float* x, float* out) {
    __shared__ float tile[16][32];
    int c = threadIdx.x, r = threadIdx.y, rows = blockDim.y;
    tile[r][c] = x[(blockIdx.x * blockDim.y + r) * blockDim.x + c];
    do {
        int half = (rows + 1) / 2;
        __syncthreads();
        if (r + half < rows) tile[r][c] += tile[r + half][c];
        rows = half;
    } while (rows > 1);
    if (r == 0) out[blockIdx.x * blockDim.x + c] = tile[0][c];
}
