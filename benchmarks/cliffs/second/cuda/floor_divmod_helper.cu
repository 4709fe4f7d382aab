// Tiles a small image over a large one, with helpers that round toward minus infinity.
// Launch: grid 60, block 128.
// Arguments: x f32[1200], out f32[7680], w = 120, tile = 30.
__device__ __forceinline__ int floor_mod(int a, int b) { return (a % b + b) % b; }
__device__ __forceinline__ int floor_div(int a, int b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

extern "C" __global__ void good(const float* x, float* out, unsigned w, unsigned tile) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = x[i / w % 40 * tile + i % w % tile];
}

extern "C" __global__ void cliff(const float* x, float* out, int w, int tile) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = x[floor_mod(floor_div(i, w), 40) * tile + floor_mod(floor_mod(i, w), tile)];
}
