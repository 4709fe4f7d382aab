// y = A * x for a row-major n x n matrix, one warp per row.
extern "C" __global__ void gemv_warp(int n, const float *__restrict__ A, const float *__restrict__ x,
                                     float *__restrict__ y)
{
    int lane = threadIdx.x % 32;
    int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
    if (row >= n)
        return;

    float sum = 0.0f;
    for (int k = lane; k < n; k += 32)
        sum += A[row * n + k] * x[k];
    for (int offset = 16; offset > 0; offset >>= 1)
        sum += __shfl_down_sync(0xffffffff, sum, offset);
    if (lane == 0)
        y[row] = sum;
}
