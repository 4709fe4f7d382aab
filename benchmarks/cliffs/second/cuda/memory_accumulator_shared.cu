// Each thread sums a run of its own length into its slot of shared memory, for its neighbour.
// Launch: grid 16, block 128.
// Arguments: x f32[131072], length i32[2048], out f32[2048], n = 2048.
extern "C" __global__ void good(const float* x, const int* length, float* out, int n) {
    __shared__ float part[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, len = 32 + (length[i] & 31);
    float s = 0;
    for (int r = 0; r < len; ++r) s += x[r * n + i];
    part[t] = s;
    __syncthreads();
    out[i] = part[t ^ 1];
}

extern "C" __global__ void cliff(const float* x, const int* length, float* out, int n) {
    __shared__ float part[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    part[t] = 0;
    for (int r = 0; r < 32 + (length[i] & 31); ++r) { part[t] += x[r * n + i]; out[i] = part[t]; }
    __syncthreads();
    out[i] = part[t ^ 1];
}
