// One step of heat diffusion in a cube. A thread marches along z, and faces are left unwritten.
extern "C" __global__ void stencil3d(int n, const float *__restrict__ in, float *__restrict__ out)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || x >= n - 1 || y < 1 || y >= n - 1)
        return;

    for (int z = 1; z < n - 1; z++) {
        int at = (z * n + y) * n + x;
        float around = in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n];
        out[at] = 0.4f * in[at] + 0.1f * around;
    }
}
