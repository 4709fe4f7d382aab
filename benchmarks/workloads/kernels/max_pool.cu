// 3 x 3 maximum with a stride of 2 over square planes. The output's flat index is taken apart.
extern "C" __global__ void max_pool(int planes, int side, const float *__restrict__ in,
                                    float *__restrict__ out)
{
    int pooled = (side - 1) / 2;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= planes * pooled * pooled)
        return;

    int x = i % pooled, y = i / pooled % pooled, plane = i / pooled / pooled;
    float best = -1e30f;
    for (int dy = 0; dy < 3; dy++)
        for (int dx = 0; dx < 3; dx++)
            best = fmaxf(best, in[(plane * side + 2 * y + dy) * side + 2 * x + dx]);
    out[i] = best;
}
