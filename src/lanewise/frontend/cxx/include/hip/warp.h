// HIP's warp operations. Masks have 64 bits at either width, and an operation with no mask involves
// the lanes that reach it together. The importer gives the `__lanewise_` functions their meaning.
#pragma once

#include <string.h>

typedef unsigned long long __lanewise_mask;

extern "C" {
__device__ __lanewise_mask __lanewise_activemask();
__device__ __lanewise_mask __lanewise_ballot(__lanewise_mask, int);
__device__ __lanewise_mask __lanewise_match(__lanewise_mask, unsigned long long);
__device__ void __lanewise_syncwarp(__lanewise_mask);
}

#define LANEWISE_INLINE static __device__ __forceinline__

LANEWISE_INLINE unsigned __lane_id() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

LANEWISE_INLINE __lanewise_mask __lanemask_eq() { return 1ull << __lane_id(); }
LANEWISE_INLINE __lanewise_mask __lanemask_lt() { return __lanemask_eq() - 1; }
LANEWISE_INLINE __lanewise_mask __lanemask_gt() {
    return ~1ull << __lane_id() & ~0ull >> (64 - warpSize);
}

// A number travels in registers. Anything else is copied word by word.
#define LANEWISE_SHUFFLE(name, mode)                                                              \
    extern "C" __device__ unsigned __lanewise_shuffle_##mode(__lanewise_mask, unsigned, int, int); \
    LANEWISE_INLINE int name(__lanewise_mask mask, int value, int by, int width = warpSize) {     \
        return __lanewise_shuffle_##mode(mask, value, by, width);                                 \
    }                                                                                             \
    LANEWISE_INLINE float name(__lanewise_mask mask, float value, int by, int width = warpSize) { \
        return __int_as_float(__lanewise_shuffle_##mode(mask, __float_as_int(value), by, width)); \
    }                                                                                             \
    template <typename T>                                                                         \
    LANEWISE_INLINE T name(__lanewise_mask mask, T value, int by, int width = warpSize) {         \
        unsigned words[(sizeof(T) + 3) / 4] = {};                                                 \
        memcpy(words, &value, sizeof(T));                                                         \
        for (unsigned& word : words) word = __lanewise_shuffle_##mode(mask, word, by, width);     \
        memcpy(&value, words, sizeof(T));                                                         \
        return value;                                                                             \
    }

LANEWISE_SHUFFLE(__lanewise_shfl, index)
LANEWISE_SHUFFLE(__lanewise_shfl_up, up)
LANEWISE_SHUFFLE(__lanewise_shfl_down, down)
LANEWISE_SHUFFLE(__lanewise_shfl_xor, xor)

LANEWISE_INLINE int __lanewise_any(__lanewise_mask mask, int vote) {
    return __lanewise_ballot(mask, vote) != 0;
}

LANEWISE_INLINE int __lanewise_all(__lanewise_mask mask, int vote) {
    return __lanewise_ballot(mask, !vote) == 0;
}

template <typename T>
LANEWISE_INLINE __lanewise_mask __lanewise_match_any(__lanewise_mask mask, T value) {
    static_assert(sizeof(T) <= 8, "a match compares at most 64 bits");
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof(T));
    return __lanewise_match(mask, bits);
}

template <typename T>
LANEWISE_INLINE __lanewise_mask __lanewise_match_all(__lanewise_mask mask, T value, int* agree) {
    const __lanewise_mask peers = __lanewise_match_any(mask, value);
    *agree = peers == __lanewise_ballot(mask, 1);
    return *agree ? peers : 0;
}

LANEWISE_INLINE void __lanewise_sync(__lanewise_mask mask = __lanewise_activemask()) {
    __lanewise_syncwarp(mask);
}

#undef LANEWISE_SHUFFLE
#undef LANEWISE_INLINE

// nvcc declares these names with 32-bit masks, so overloads would not do.
#define __activemask __lanewise_activemask
#define __syncwarp __lanewise_sync
#define __ballot_sync __lanewise_ballot
#define __any_sync __lanewise_any
#define __all_sync __lanewise_all
#define __match_any_sync __lanewise_match_any
#define __match_all_sync __lanewise_match_all
#define __shfl_sync __lanewise_shfl
#define __shfl_up_sync __lanewise_shfl_up
#define __shfl_down_sync __lanewise_shfl_down
#define __shfl_xor_sync __lanewise_shfl_xor

#define __ballot(...) __ballot_sync(__activemask(), __VA_ARGS__)
#define __ballot64 __ballot
#define __any(...) __any_sync(__activemask(), __VA_ARGS__)
#define __all(...) __all_sync(__activemask(), __VA_ARGS__)
#define __match_any(...) __match_any_sync(__activemask(), __VA_ARGS__)
#define __match_all(...) __match_all_sync(__activemask(), __VA_ARGS__)
#define __shfl(...) __shfl_sync(__activemask(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(__activemask(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(__activemask(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(__activemask(), __VA_ARGS__)
