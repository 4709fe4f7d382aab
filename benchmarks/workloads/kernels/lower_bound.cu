// Binary search: for each key, the first place in a sorted table whose entry is not less.
extern "C" __global__ void lower_bound(int n, int entries, const float *__restrict__ table,
                                       const float *__restrict__ keys, int *__restrict__ places)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;

    float key = keys[i];
    int low = 0, high = entries;
    while (low < high) {
        int middle = (low + high) / 2;
        if (table[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    places[i] = low;
}
