// HIP's short vectors have arithmetic, and nvcc's have none. These are templates, so that a file's
// own operators come first.
#pragma once

#include <vector_types.h>

template <typename V>
struct __lanewise_vector;

#define LANEWISE_VECTOR(name, length)                                                        \
    template <>                                                                              \
    struct __lanewise_vector<name##length> {                                                 \
        using element = decltype(name##length::x);                                           \
        using type = name##length;                                                           \
        static constexpr int size = length;                                                  \
    };
#define LANEWISE_VECTORS(name) LANEWISE_VECTOR(name, 2) LANEWISE_VECTOR(name, 3) LANEWISE_VECTOR(name, 4)

LANEWISE_VECTORS(uchar)
LANEWISE_VECTORS(char)
LANEWISE_VECTORS(ushort)
LANEWISE_VECTORS(short)
LANEWISE_VECTORS(uint)
LANEWISE_VECTORS(int)
LANEWISE_VECTORS(float)
LANEWISE_VECTORS(double)

#define LANEWISE_GENERIC template <typename V, typename T = __lanewise_vector<V>> __host__ __device__

LANEWISE_GENERIC typename T::type __lanewise_splat(typename T::element x) {
    V all;
    for (int n = 0; n < T::size; ++n) (&all.x)[n] = x;
    return all;
}

#define LANEWISE_OPERATOR(op)                                                                \
    LANEWISE_GENERIC typename T::type& operator op##=(V& a, const V& b) {                    \
        for (int n = 0; n < T::size; ++n) (&a.x)[n] op##= (&b.x)[n];                         \
        return a;                                                                            \
    }                                                                                        \
    LANEWISE_GENERIC V& operator op##=(V& a, typename T::element b) {                        \
        return a op##= __lanewise_splat<V>(b);                                               \
    }                                                                                        \
    LANEWISE_GENERIC typename T::type operator op(V a, const V& b) { return a op##= b; }     \
    LANEWISE_GENERIC V operator op(V a, typename T::element b) { return a op##= b; }         \
    LANEWISE_GENERIC V operator op(typename T::element a, const V& b) {                      \
        return __lanewise_splat<V>(a) op b;                                                  \
    }

LANEWISE_OPERATOR(+)
LANEWISE_OPERATOR(-)
LANEWISE_OPERATOR(*)
LANEWISE_OPERATOR(/)

LANEWISE_GENERIC typename T::type operator-(const V& a) { return a * -1; }

#undef LANEWISE_OPERATOR
#undef LANEWISE_GENERIC
#undef LANEWISE_VECTORS
#undef LANEWISE_VECTOR
