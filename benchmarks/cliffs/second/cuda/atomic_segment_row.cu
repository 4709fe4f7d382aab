// Counts the positive entries of each row of 96, and keeps the row's largest tag.
// Launch: grid 1x32, block 96x4.
// Arguments: x f32[12288], tag i32[12288], count i32[128], top i32[128].
extern "C" __global__ void good(const float* x, const int* tag, int* count, int* top) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, i = row * 96 + threadIdx.x;
    int n = __popc(__ballot_sync(0xffffffffu, x[i] > 0)), m = tag[i];
    for (int d = 16; d > 0; d /= 2) m = max(m, __shfl_xor_sync(0xffffffffu, m, d));
    if (threadIdx.x % 32 == 0) { atomicAdd(count + row, n); atomicMax(top + row, m); }
}

extern "C" __global__ void cliff(const float* x, const int* tag, int* count, int* top) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, i = row * 96 + threadIdx.x;
    if (x[i] > 0) atomicAdd(count + row, 1);
    atomicMax(top + row, tag[i]);
}
