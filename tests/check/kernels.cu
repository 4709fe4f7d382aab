// Each kernel runs as two blocks of 64 threads. A comment marks each line of each finding.
#include <cooperative_groups.h>
#include <cuda/atomic>

#define KERNEL(name) extern "C" __global__ void name(int* x, int* out)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(volatile_is_not_syncwarp) {
    __shared__ volatile int s[64];
    s[T] = x[T];
    __syncthreads();
    if (T < 16) {
        int other = s[T + 1];  // finds race
        s[T] = other;          // finds race
    }
}

KERNEL(volatile_with_syncwarp) {
    __shared__ volatile int s[64];
    s[T] = x[T];
    __syncthreads();
    if (T < 32) {
        int sum = s[T];
        for (int step = 32; step; step /= 2) {
            sum += s[T + step];
            __syncwarp();
            s[T] = sum;
            __syncwarp();
        }
        out[I] = sum;
    }
}

KERNEL(volatile_flag_in_shared_memory) {
    __shared__ volatile int ready;
    __shared__ int message;
    if (T == 0) ready = 0;
    __syncthreads();
    if (T == 32) {
        message = x[0];
        __threadfence_block();
        ready = 1;
    } else if (T < 32) {
        while (!ready) {}
        __threadfence_block();
        out[I] = message;
    }
}

KERNEL(waits_for_the_block_before) {
    volatile int* ready = out;
    if (T == 0) {
        while (ready[0] != blockIdx.x) {}
        __threadfence();
        x[0] += 1;
        __threadfence();
        ready[0] = blockIdx.x + 1;
    }
}

KERNEL(release_and_acquire) {
    cuda::atomic_ref<int, cuda::thread_scope_device> ready(out[0]);
    if (T == 0) {
        while (ready.load(cuda::memory_order_acquire) != blockIdx.x) {}
        x[0] += 1;
        ready.store(blockIdx.x + 1, cuda::memory_order_release);
    }
}

KERNEL(relaxed_releases_nothing) {
    cuda::atomic_ref<int, cuda::thread_scope_device> ready(out[0]);
    if (T == 0) {
        while (ready.load(cuda::memory_order_relaxed) != blockIdx.x) {}
        x[0] += 1;  // finds race
        ready.store(blockIdx.x + 1, cuda::memory_order_relaxed);
    }
}

KERNEL(float_sum_by_compare_and_swap) {
    int old = out[0], assumed;
    do {
        assumed = old;
        old = atomicCAS(out, assumed, __float_as_int(x[I] + __int_as_float(assumed)));
    } while (assumed != old);
}

KERNEL(vector_store_overlaps_a_byte) {
    reinterpret_cast<int4*>(out)[I] = make_int4(1, 2, 3, 4);          // finds race
    reinterpret_cast<char*>(out)[16 * (I ^ 32) + 15] = (char)x[T];  // finds race
}

KERNEL(misaligned_vector) {
    int4 four = *reinterpret_cast<int4*>(x + x[1]);  // finds misaligned
    out[I] = four.x + four.y + four.z + four.w;
}

KERNEL(misaligned_in_shared_memory) {
    __shared__ __align__(8) int s[66];
    s[T] = T;
    __syncthreads();
    out[I] = *reinterpret_cast<long long*>(s + x[0]) / 3;  // finds misaligned
}

KERNEL(through_a_pointer_in_memory) {
    __shared__ int* targets[2];
    if (T < 2) targets[T] = T ? out : x;
    __syncthreads();
    targets[T / 32][T % 32] = I;  // finds race
}

KERNEL(shared_or_global) {
    __shared__ int s[64];
    int* either = x[T] % 2 ? s + T : out + I;
    *either = T;
    __syncthreads();
    out[512 + I] = *either;
}

KERNEL(barrier_in_a_branch) {
    if (x[T] < 20) {
        __syncthreads();  // finds barrier
    }
    out[I] = T;
}

KERNEL(barrier_after_a_return) {
    __shared__ int s[40];
    if (T >= 40) return;
    s[T] = x[T];
    __syncthreads();
    out[I] = s[39 - T];
}

KERNEL(numbered_barrier) {
    __shared__ int s[64];
    s[T] = x[T];
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[I] = s[63 - T];
}

KERNEL(tiles_of_a_warp) {
    __shared__ int s[64];
    auto tile = cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block());
    s[T] = x[T];
    tile.sync();
    out[I] = tile.shfl_down(s[T ^ 7], 1);
}

KERNEL(full_mask_in_an_uneven_loop) {
    int sum = 0;
    for (int i = T; i < x[79]; i += 64) {
        sum += __popc(__ballot_sync(~0u, x[i] % 3));  // finds mask
    }
    out[I] = sum;
}

KERNEL(shuffle_from_a_lane_that_returned) {
    if (T % 32 > 20) return;
    int y = __shfl_sync(~0u, x[T], 31);  // finds absent-lane
    out[I] = y;                          // finds absent-lane
}

KERNEL(local_array_written_in_part) {
    int own[16];
    for (int i = 0; i < x[7]; i++) own[i] = x[T + i];
    int y = own[x[T] % 16];  // finds uninitialized
    out[I] = y;              // finds uninitialized
}

struct __align__(8) Padded {
    int value;
    char tag;
};

KERNEL(copy_of_a_struct_with_padding) {
    __shared__ Padded s[64];
    s[T].value = x[T];
    s[T].tag = 1;
    __syncthreads();
    reinterpret_cast<long long*>(out)[I] = reinterpret_cast<long long*>(s)[63 - T];
}
