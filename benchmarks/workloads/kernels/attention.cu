// Attention with a running softmax, one query per thread. Keys and values pass through shared tiles.
#define DEPTH 16
#define TILE 64

extern "C" __global__ void attention(int n, const float *__restrict__ Q, const float *__restrict__ K,
                                     const float *__restrict__ V, float *__restrict__ out)
{
    __shared__ float keys[TILE * DEPTH];
    __shared__ float values[TILE * DEPTH];
    int i = blockIdx.x * blockDim.x + threadIdx.x;

    float query[DEPTH], total[DEPTH];
    for (int d = 0; d < DEPTH; d++) {
        query[d] = Q[i * DEPTH + d];
        total[d] = 0.0f;
    }
    float peak = -1e30f, mass = 0.0f;
    for (int start = 0; start < n; start += TILE) {
        for (int e = threadIdx.x; e < TILE * DEPTH; e += blockDim.x) {
            keys[e] = K[start * DEPTH + e];
            values[e] = V[start * DEPTH + e];
        }
        __syncthreads();

        for (int j = 0; j < TILE; j++) {
            float score = 0.0f;
            for (int d = 0; d < DEPTH; d++)
                score += query[d] * keys[j * DEPTH + d];
            float higher = fmaxf(peak, score);
            float decay = expf(peak - higher), weight = expf(score - higher);
            mass = mass * decay + weight;
            for (int d = 0; d < DEPTH; d++)
                total[d] = total[d] * decay + weight * values[j * DEPTH + d];
            peak = higher;
        }
        __syncthreads();
    }
    for (int d = 0; d < DEPTH; d++)
        out[i * DEPTH + d] = total[d] / mass;
}
