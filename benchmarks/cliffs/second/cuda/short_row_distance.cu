// The least squared distance from each point, of dim <= 4 coordinates, to any centre.
// Launch: grid 16, block 128.
// Arguments: x f64[6144], centre f64[60], out f64[2048], n = 2048, dim = 3, centres = 20.
extern "C" __global__ void good(const double* x, const double* centre, double* out, int n, int dim, int centres) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double p[4], least = 1e300;
#pragma unroll
    for (int k = 0; k < 4; ++k)
        if (k < dim) p[k] = x[k * n + i];
    for (int c = 0; c < centres; ++c) {
        double s = 0;
#pragma unroll
        for (int k = 0; k < 4; ++k)
            if (k < dim) { double d = p[k] - centre[c * dim + k]; s = fma(d, d, s); }
        least = fmin(least, s);
    }
    out[i] = least;
}

extern "C" __global__ void cliff(const double* x, const double* centre, double* out, int n, int dim, int centres) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double p[4], least = 1e300;
    for (int k = 0; k < dim; ++k) p[k] = x[k * n + i];
    for (int c = 0; c < centres; ++c) {
        double s = 0;
        for (int k = 0; k < dim; ++k) { double d = p[k] - centre[c * dim + k]; s = fma(d, d, s); }
        least = fmin(least, s);
    }
    out[i] = least;
}
