// Mixes each word with keys from a by-value struct, whose last field counts the rounds.
// Launch: grid 64, block 128.
// Arguments: keys struct(25 x u32), x u32[8192], out u32[8192], rounds = 5.
struct Keys { unsigned key[16], spare[8], counter; };

extern "C" __global__ void good(Keys keys, const unsigned* x, unsigned* out, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned h = x[i], counter = keys.counter;
    for (int r = 0; r < rounds; ++r) h = (h ^ keys.key[counter++ % 16]) * 2654435761u;
    out[i] = h;
}

extern "C" __global__ void cliff(Keys keys, const unsigned* x, unsigned* out, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned h = x[i];
    for (int r = 0; r < rounds; ++r) h = (h ^ keys.key[keys.counter++ % 16]) * 2654435761u;
    out[i] = h;
}
