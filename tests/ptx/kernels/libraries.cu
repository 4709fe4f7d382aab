// NVIDIA's own device libraries.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/barrier>

namespace cg = cooperative_groups;
using namespace nvcuda;

__global__ void tiles(const int* x, int* sums, int* neighbours) {
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    sums[threadIdx.x] = cg::reduce(tile, x[threadIdx.x], cg::plus<int>());
    neighbours[threadIdx.x] = tile.shfl_down(x[threadIdx.x], 1);
}

__global__ void wide_tiles(int* x) {
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    x[threadIdx.x] = cg::reduce(tile, x[threadIdx.x], cg::greater<int>());
}

__global__ void cub_sums(const int* x, int* block, int* warps, int* scanned) {
    using Reduce = cub::BlockReduce<int, 128>;
    using Scan = cub::BlockScan<int, 128>;
    __shared__ union { Reduce::TempStorage reduce; Scan::TempStorage scan; } room;
    __shared__ cub::WarpReduce<float>::TempStorage warp_room[4];
    const int t = threadIdx.x, all = Reduce(room.reduce).Sum(x[t]);
    if (t == 0) *block = all;
    __syncthreads();
    Scan(room.scan).InclusiveSum(x[t], scanned[t]);
    const float part = cub::WarpReduce<float>(warp_room[t / 32]).Sum(x[t]);
    if (t % 32 == 0) warps[t / 32] = part;
}

__global__ void cub_sort(int* x) {
    using Sort = cub::BlockRadixSort<int, 64, 2>;
    __shared__ Sort::TempStorage room;
    int keys[] = {x[2 * threadIdx.x], x[2 * threadIdx.x + 1]};
    Sort(room).Sort(keys);
    x[2 * threadIdx.x] = keys[0], x[2 * threadIdx.x + 1] = keys[1];
}

__global__ void half_axpy(half a, const half2* x, half2* y, half* count) {
    y[threadIdx.x] = __hfma2(__half2half2(a), x[threadIdx.x], y[threadIdx.x]);
    atomicAdd(count + threadIdx.x % 2, half(1));
}

__global__ void bfloat_square(float* x) {
    const __nv_bfloat16 narrow = x[threadIdx.x];
    x[threadIdx.x] = narrow * narrow;
}

template <typename In, typename Out, int M, int N, int K, typename A, typename B>
__device__ void product(const In* a, const In* b, Out* c, int a_stride, int b_stride) {
    wmma::fragment<wmma::matrix_a, M, N, K, In, A> left;
    wmma::fragment<wmma::matrix_b, M, N, K, In, B> right;
    wmma::fragment<wmma::accumulator, M, N, K, Out> sum;
    wmma::load_matrix_sync(left, a, a_stride);
    wmma::load_matrix_sync(right, b, b_stride);
    wmma::load_matrix_sync(sum, c, N, wmma::mem_row_major);
    wmma::mma_sync(sum, left, right, sum);
    for (Out& element : sum.x) element = element + Out(1);
    wmma::store_matrix_sync(c, sum, N, wmma::mem_row_major);
}
using Rows = wmma::row_major;
using Columns = wmma::col_major;
__global__ void wmma_half(half* a, half* b, float* c) { product<half, float, 16, 16, 16, Rows, Rows>(a, b, c, 16, 16); }
__global__ void wmma_tall(half* a, half* b, half* c) { product<half, half, 32, 8, 16, Columns, Columns>(a, b, c, 32, 16); }
__global__ void wmma_bytes(signed char* a, signed char* b, int* c) { product<signed char, int, 8, 32, 16, Rows, Columns>(a, b, c, 16, 16); }
__global__ void wmma_double(double* a, double* b, double* c) { product<double, double, 8, 8, 4, Rows, Columns>(a, b, c, 4, 4); }

__global__ void staged_copy(const float4* x, float* out) {
    __shared__ float4 staged[32];
    __pipeline_memcpy_async(&staged[threadIdx.x], &x[threadIdx.x], 16, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    const float4 v = staged[31 - threadIdx.x];
    out[threadIdx.x] = v.x + v.y + v.z + v.w;
}

__global__ void split_barrier(int* x) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int staged[64];
    if (threadIdx.x == 0) init(&barrier, 64);
    __syncthreads();
    for (int round = 0; round < 3; ++round) {
        staged[threadIdx.x] = x[threadIdx.x];
        barrier.wait(barrier.arrive());
        x[threadIdx.x] = staged[(threadIdx.x + 1) % 64];
        barrier.arrive_and_wait();
    }
}
