// Adds a bias to each channel of a batch of images, in a grid-stride loop.
// Launch: grid 8, block 128.
// Arguments: x f32[18900], bias f32[7], out f32[18900], n = 18900, channels = 7, area = 900.
extern "C" __global__ void good(const float* x, const float* bias, float* out, size_t n, size_t channels, size_t area) {
    unsigned count = n, c = channels, a = area;
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        out[i] = x[i] + bias[i / a % c];
}

extern "C" __global__ void cliff(const float* x, const float* bias, float* out, size_t n, size_t channels, size_t area) {
    size_t step = (size_t)gridDim.x * blockDim.x;
    for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += step)
        out[i] = x[i] + bias[i / area % channels];
}
