// Substitutes both nibbles of each byte through one of two fixed boxes.
// Launch: grid 64, block 128.
// Arguments: x u8[8192], out u8[8192].
#define BOXES { \
    {7, 12, 1, 9, 0, 14, 5, 3, 10, 15, 2, 8, 13, 4, 11, 6}, \
    {3, 8, 15, 0, 6, 11, 13, 2, 9, 4, 14, 7, 1, 10, 5, 12}}

extern "C" __global__ void good(const unsigned char* x, unsigned char* out) {
    static const int box[2][16] = BOXES;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = box[i & 1][x[i] >> 4] << 4 | box[~i & 1][x[i] & 15];
}

extern "C" __global__ void cliff(const unsigned char* x, unsigned char* out) {
    int box[2][16] = BOXES;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = box[i & 1][x[i] >> 4] << 4 | box[~i & 1][x[i] & 15];
}
