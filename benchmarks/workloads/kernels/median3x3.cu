// Median of each pixel's neighbourhood, by a partial selection sort. Edges repeat outward.
extern "C" __global__ void median3x3(int n, const unsigned char *__restrict__ in,
                                     unsigned char *__restrict__ out)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n)
        return;

    int window[9];
    for (int dy = 0; dy < 3; dy++)
        for (int dx = 0; dx < 3; dx++)
            window[dy * 3 + dx] = in[min(max(y + dy - 1, 0), n - 1) * n + min(max(x + dx - 1, 0), n - 1)];
    for (int a = 0; a < 5; a++) {
        for (int b = a + 1; b < 9; b++) {
            int least = min(window[a], window[b]);
            window[b] = max(window[a], window[b]);
            window[a] = least;
        }
    }
    out[y * n + x] = window[4];
}
