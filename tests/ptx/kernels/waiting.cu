// Threads that wait for each other in ways that lockstep alone cannot run.
#include <cooperative_groups.h>

__global__ void compact(const int* x, int* ranks) {
    if (x[threadIdx.x] % 2) ranks[threadIdx.x] = cooperative_groups::coalesced_threads().thread_rank();
}

extern "C" __global__ void barrier_per_arm(int* x) {
    __shared__ int staged[96];
    const int t = threadIdx.x;
    if (t % 3 == 0) {
        staged[t] = 10 * t;
        __syncthreads();
        x[t] = staged[95 - t];
    } else {
        staged[t] = -t;
        __syncthreads();
        x[t] = staged[95 - t] + 1;
    }
}

extern "C" __global__ void shuffle_per_arm(int* x) {
    const int t = threadIdx.x;
    if (t % 2) x[t] = __shfl_xor_sync(~0u, t, 1) + 100;
    else x[t] = -__shfl_xor_sync(~0u, 2 * t, 1);
}

extern "C" __global__ void spin_lock(int* lock, volatile int* count) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    *count = *count + 1;
    __threadfence();
    atomicExch(lock, 0);
}

// Each block adds its number to what the block before it published.
extern "C" __global__ void chain(volatile int* sums) {
    if (threadIdx.x != 0) return;
    int before = 0;
    if (blockIdx.x > 0)
        while ((before = sums[blockIdx.x - 1]) < 0) {}
    sums[blockIdx.x] = before + blockIdx.x;
}

// One warp fills a buffer four times, and the other empties it.
extern "C" __global__ void numbered_barriers(int* x) {
    __shared__ int buffer[32];
    const int lane = threadIdx.x % 32;
    for (int round = 0; round < 4; ++round) {
        if (threadIdx.x < 32) {
            buffer[lane] = 100 * round + lane;
            asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            x[32 * round + lane] = buffer[31 - lane];
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
}

extern "C" __global__ void counting_barriers(int* x) {
    const int t = threadIdx.x;
    if (t >= 50) return;
    x[t] = __syncthreads_count(t % 5 == 0) * 100 + __syncthreads_and(t < 50) * 10 + __syncthreads_or(t > 60);
}

// Unlike the code before a `break`, the code after a loop is run by all lanes together.
extern "C" __global__ void leave_nested(const int* x, unsigned* out) {
    const int v = x[threadIdx.x] & 3;
    for (int i = 0; i < x[32]; ++i) {
        for (int j = 0; j < x[32]; ++j)
            if (2 * i + j == v) { out[threadIdx.x] = __activemask(); goto done; }
    }
done:
    out[32 + threadIdx.x] = __activemask();
}

__device__ __forceinline__ unsigned first_equal(int v) {
    for (int k = 0;; ++k)
        if (k == v) return __activemask();
}

extern "C" __global__ void leave_by_return(const int* x, unsigned* out) {
    out[threadIdx.x] = first_equal(x[threadIdx.x] & 3);
    out[32 + threadIdx.x] = __activemask();
}

extern "C" __global__ void leave_with_continue(const int* x, unsigned* out) {
    const int v = x[threadIdx.x] & 3;
    int k = -1;
    while (++k < 4) {
        if (k < v) continue;
        out[threadIdx.x] = __activemask();
        break;
    }
    out[32 + threadIdx.x] = __activemask();
}

extern "C" __global__ void leave_do_while(const int* x, unsigned* out) {
    const int v = x[threadIdx.x] & 3;
    int k = 0;
    do {
        if (k == v && v < 3) { out[threadIdx.x] = __activemask(); break; }
        if (k == 3) out[threadIdx.x] = __activemask();
    } while (++k < 4);
    out[32 + threadIdx.x] = __activemask();
}

extern "C" __global__ void leave_by_either_test(const int* x, unsigned* out) {
    const int v = x[threadIdx.x] & 3;
    for (int k = 0; k < 4 && k <= v; ++k)
        if (k == v) out[threadIdx.x] = __activemask();
    out[32 + threadIdx.x] = __activemask();
}
