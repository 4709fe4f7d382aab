// A running sum of the last three entries of each column, modulo 2^32.
// Launch: grid 16, block 128.
// Arguments: x u32[102400], out u32[102400], n = 2048, len = 50.
extern "C" __global__ void good(const unsigned* __restrict__ x, unsigned* __restrict__ out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned a = 0, b = 0, c = 0, s = 0;
    for (int r = 0; r < len; ++r) {
        unsigned v = x[r * n + i];
        s += v - a;
        a = b, b = c, c = v;
        out[r * n + i] = s;
    }
}

extern "C" __global__ void cliff(const unsigned* __restrict__ x, unsigned* __restrict__ out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, head = 0;
    unsigned ring[3] = {}, s = 0;
    for (int r = 0; r < len; ++r) {
        unsigned v = x[r * n + i];
        s += v - ring[head];
        ring[head] = v;
        if (++head == 3) head = 0;
        out[r * n + i] = s;
    }
}
