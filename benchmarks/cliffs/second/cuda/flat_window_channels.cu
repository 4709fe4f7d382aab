// Weighs a window of depth x height x width around each of a row's positions.
// Launch: grid 8, block 128.
// Arguments: x f32[21000], w f32[160], out f32[1024], depth = 4, height = 5, width = 8.
extern "C" __global__ void good(const float* x, const float* w, float* out, unsigned depth, unsigned height, unsigned width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, t = 0;
    float s = 0;
    for (int d = 0; d < (int)depth; ++d)
        for (int a = 0; a < (int)height; ++a)
            for (int b = 0; b < (int)width; ++b, ++t) s = fmaf(w[t], x[d * 5250 + a * 1050 + b + i], s);
    out[i] = s;
}

extern "C" __global__ void cliff(const float* x, const float* w, float* out, unsigned depth, unsigned height, unsigned width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float s = 0;
    for (unsigned t = 0; t < depth * height * width; t++) {
        int b = t % width, a = t / width % height, d = t / (width * height);
        s = fmaf(w[t], x[d * 5250 + a * 1050 + b + i], s);
    }
    out[i] = s;
}
