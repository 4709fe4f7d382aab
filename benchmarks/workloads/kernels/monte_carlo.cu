// Counts random points within a quarter circle. Each thread has its own xorshift generator.
// *hits must be zero on entry.
extern "C" __global__ void monte_carlo(int n, int throws, const unsigned int *__restrict__ seeds,
                                       unsigned int *hits)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;

    unsigned int state = seeds[i], inside = 0;
    for (int k = 0; k < throws; k++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        float x = (state & 1023) / 1024.0f, y = (state >> 22) / 1024.0f;
        if (x * x + y * y < 1.0f)
            inside++;
    }
    atomicAdd(hits, inside);
}
