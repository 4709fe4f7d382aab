// Mean and variance of each column of a row-major matrix, one column per thread.
extern "C" __global__ void column_moments(int rows, int cols, const float *__restrict__ in,
                                          float *__restrict__ mean, float *__restrict__ variance)
{
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col >= cols)
        return;

    float sum = 0.0f, squares = 0.0f;
    for (int row = 0; row < rows; row++) {
        float value = in[row * cols + col];
        sum += value;
        squares += value * value;
    }
    mean[col] = sum / rows;
    variance[col] = squares / rows - mean[col] * mean[col];
}
