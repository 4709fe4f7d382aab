// Blocks, and tiles of up to a whole warp. NVIDIA's own header assumes a warp of 32 lanes.
#pragma once

#include "hip_runtime.h"

namespace cooperative_groups {

struct thread_block {
    __device__ static dim3 group_index() { return blockIdx; }
    __device__ static dim3 thread_index() { return threadIdx; }
    __device__ static dim3 group_dim() { return blockDim; }
    __device__ static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    __device__ static unsigned num_threads() { return size(); }
    __device__ static void sync() { __syncthreads(); }
    __device__ static unsigned thread_rank() {
        return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    }
};

template <unsigned N, typename Parent = void>
class thread_block_tile {
    static_assert(N && N <= 64 && !(N & (N - 1)), "a tile is a power of two, up to a warp");
    __device__ static unsigned first() { return __lane_id() & ~(N - 1); }
    __device__ static __lanewise_mask mask() { return ~0ull >> (64 - N) << first(); }

public:
    __device__ thread_block_tile() { assert(N <= warpSize); }
    __device__ static constexpr unsigned size() { return N; }
    __device__ static constexpr unsigned num_threads() { return N; }
    __device__ static unsigned thread_rank() { return __lane_id() % N; }
    __device__ static unsigned meta_group_rank() { return thread_block::thread_rank() / N; }
    __device__ static unsigned meta_group_size() { return (thread_block::size() + N - 1) / N; }
    __device__ static void sync() { __syncwarp(mask()); }
    __device__ static int any(int vote) { return __any_sync(mask(), vote); }
    __device__ static int all(int vote) { return __all_sync(mask(), vote); }
    __device__ static __lanewise_mask ballot(int vote) { return __ballot_sync(mask(), vote) >> first(); }

    template <typename T>
    __device__ static T shfl(T x, int rank) { return __shfl_sync(mask(), x, rank, N); }
    template <typename T>
    __device__ static T shfl_up(T x, int by) { return __shfl_up_sync(mask(), x, by, N); }
    template <typename T>
    __device__ static T shfl_down(T x, int by) { return __shfl_down_sync(mask(), x, by, N); }
    template <typename T>
    __device__ static T shfl_xor(T x, int by) { return __shfl_xor_sync(mask(), x, by, N); }
};

__device__ inline thread_block this_thread_block() { return {}; }

template <unsigned N>
__device__ thread_block_tile<N> tiled_partition(const thread_block&) { return {}; }

template <typename Group>
__device__ void sync(const Group& group) { group.sync(); }

}  // namespace cooperative_groups
