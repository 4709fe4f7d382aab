// A Stockham transform of each row of 512 points, in shared memory, by a block of 256 threads.
#define HALF 256

extern "C" __global__ void fft512(const float *__restrict__ cosines, const float *__restrict__ sines,
                                  float *__restrict__ real, float *__restrict__ imag)
{
    __shared__ float re[2 * HALF];
    __shared__ float im[2 * HALF];
    int t = threadIdx.x, row = blockIdx.x * 2 * HALF;
    for (int e = t; e < 2 * HALF; e += HALF) {
        re[e] = real[row + e];
        im[e] = imag[row + e];
    }
    __syncthreads();

    for (int span = 1; span <= HALF; span *= 2) {
        int k = t % span;
        float c = cosines[k * (HALF / span)], s = sines[k * (HALF / span)];
        float ar = re[t], ai = im[t];
        float br = c * re[t + HALF] + s * im[t + HALF], bi = c * im[t + HALF] - s * re[t + HALF];
        __syncthreads();

        int to = 2 * (t - k) + k;
        re[to] = ar + br;
        im[to] = ai + bi;
        re[to + span] = ar - br;
        im[to + span] = ai - bi;
        __syncthreads();
    }
    for (int e = t; e < 2 * HALF; e += HALF) {
        real[row + e] = re[e];
        imag[row + e] = im[e];
    }
}
