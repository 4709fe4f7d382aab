// An epilogue with three options, each chosen by a launch argument.
// Launch: grid 16, block 128.
// Arguments: x f32[98304], out f32[98304], n = 2048, len = 48, scale = 1, act = 1, add = 0.
template <bool SCALE, int ACT, bool ADD>
__device__ __forceinline__ void fixed(const float* __restrict__ x, float* __restrict__ out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int r = 0; r < len; ++r) {
        float v = x[r * n + i];
        if (SCALE) v *= 0.125f;
        v = ACT == 1 ? fmaxf(v, 0) : ACT == 2 ? tanhf(v) : v;
        out[r * n + i] = ADD ? out[r * n + i] + v : v;
    }
}

template <bool SCALE, bool ADD>
__device__ __forceinline__ void by_act(const float* x, float* out, int n, int len, int act) {
    if (act == 1) fixed<SCALE, 1, ADD>(x, out, n, len);
    else if (act == 2) fixed<SCALE, 2, ADD>(x, out, n, len);
    else fixed<SCALE, 0, ADD>(x, out, n, len);
}

extern "C" __global__ void good(const float* x, float* out, int n, int len, int scale, int act, int add) {
    if (scale && add) by_act<true, true>(x, out, n, len, act);
    else if (scale) by_act<true, false>(x, out, n, len, act);
    else if (add) by_act<false, true>(x, out, n, len, act);
    else by_act<false, false>(x, out, n, len, act);
}

extern "C" __global__ void cliff(const float* __restrict__ x, float* __restrict__ out, int n, int len, int scale, int act, int add) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int r = 0; r < len; ++r) {
        float v = x[r * n + i];
        if (scale) v *= 0.125f;
        if (act == 1) v = fmaxf(v, 0);
        else if (act == 2) v = tanhf(v);
        if (add) v += out[r * n + i];
        out[r * n + i] = v;
    }
}
