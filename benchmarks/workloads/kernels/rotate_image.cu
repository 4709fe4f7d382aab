// Rotates a square image about its middle, with bilinear sampling. What falls outside is zero.
extern "C" __global__ void rotate_image(int n, float c, float s, const float *__restrict__ in,
                                        float *__restrict__ out)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n)
        return;

    float middle = n / 2, dx = x - middle, dy = y - middle;
    float u = middle + c * dx - s * dy, v = middle + s * dx + c * dy;
    float value = 0.0f;
    if (u >= 0.0f && v >= 0.0f && u < n - 1 && v < n - 1) {
        int left = (int)u, top = (int)v;
        float a = u - left, b = v - top;
        float upper = (1.0f - a) * in[top * n + left] + a * in[top * n + left + 1];
        float lower = (1.0f - a) * in[(top + 1) * n + left] + a * in[(top + 1) * n + left + 1];
        value = (1.0f - b) * upper + b * lower;
    }
    out[y * n + x] = value;
}
