// Turns each four-byte pixel into its grey level and its opacity. Both buffers are aligned.
// Launch: grid 64, block 128.
// Arguments: pixels u8[32768], out i32[16384].
extern "C" __global__ void good(const unsigned char* pixels, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    uchar4 p = ((const uchar4*)pixels)[i];
    ((int2*)out)[i] = make_int2(77 * p.x + 150 * p.y + 29 * p.z, p.w);
}

extern "C" __global__ void cliff(const unsigned char* pixels, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned char* p = pixels + 4 * i;
    out[2 * i] = 77 * p[0] + 150 * p[1] + 29 * p[2];
    out[2 * i + 1] = p[3];
}
