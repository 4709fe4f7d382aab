// HIP's warp operations, with the host code of a small program.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>

__global__ void wave_sum(double* x) {
    double sum = x[hipThreadIdx_x];
    for (int distance = warpSize / 2; distance > 0; distance /= 2) sum += __shfl_xor(sum, distance);
    x[hipThreadIdx_x] = sum;
}

__global__ void neighbours(int* out) {
    const int t = threadIdx.x;
    out[t] = __shfl_up(t, 1);
    out[64 + t] = __shfl_down(t, 3, 16);
    out[128 + t] = __shfl(t, 33);
    out[192 + t] = __popcll(__ballot(t % 4 == 0) & __lanemask_lt());
    out[256 + t] = __all(t < 32) + 2 * __any(t == 40);
}

__global__ void leave(unsigned long long* out) {
    for (int k = 0;; ++k)
        if (k == threadIdx.x % 3) { out[threadIdx.x] = __ballot(1); break; }
}

__global__ void tiles(int* out) {
    auto tile = cooperative_groups::tiled_partition<16>(cooperative_groups::this_thread_block());
    out[threadIdx.x] = 100 * tile.shfl((int)threadIdx.x, 2) + tile.ballot(tile.thread_rank() == tile.meta_group_rank());
}

__global__ void vectors(float4* x) { x[0] += 2 * x[1] - x[1] / x[0] * 4; }

int main() {
    double* x;
    if (hipMalloc(&x, 64 * sizeof(double)) != hipSuccess) return 1;
    hipLaunchKernelGGL(wave_sum, dim3(1), dim3(64), 0, 0, x);
    hipDeviceSynchronize();
}
