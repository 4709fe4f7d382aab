// Each kernel runs as two blocks of one warp of 64.
#include <hip/hip_runtime.h>

#define KERNEL(name) extern "C" __global__ void name(int* x, int* out)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(ballot_in_32_bits) {
    unsigned votes = __ballot(x[T] > 3);  // finds warp-size
    out[I] = __popc(votes);               // finds warp-size
}

KERNEL(bit_of_a_lane_in_32_bits) {
    unsigned bit = 1u << __lane_id();  // finds warp-size
    out[I] = bit;                      // finds warp-size
}

KERNEL(full_mask_of_32) {
    out[I] = __any_sync(0xFFFFFFFFull, x[T] > 3);  // finds warp-size
}

KERNEL(any_warp_size) {
    int sum = x[T];
    for (int step = warpSize / 2; step; step /= 2) sum += __shfl_down(sum, step);
    out[I] = sum + __popcll(__ballot(x[T] > 3) & __lanemask_lt());
}
