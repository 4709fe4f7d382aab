// One kernel for each thing that C++ can do. The host code is here because real files have some.
#include <assert.h>
#include <stdio.h>

#include <vector>

__constant__ float weights[4] = {1, 2, 3, 4};
__device__ int total = 5;
__device__ int squares[4] = {0, 1, 4, 9};
__device__ int* cursor = &squares[1];

template <typename T, int STEP>
__global__ void scale(T* x) { x[threadIdx.x] *= STEP; }

namespace inner {
__global__ void twice(int* x) { *x *= 2; }
__global__ void twice(float* x) { *x *= 2; }
}  // namespace inner

static __global__ void architecture(int* x) {
#ifdef __CUDA_ARCH__
    *x = __CUDA_ARCH__;
#endif
}

__global__ void scalars(double* out, bool b, signed char c, unsigned short s, int i, unsigned u,
                        long long l, size_t z, float f, double d) {
    double all[] = {(double)b, (double)c, (double)s, (double)i, (double)u, (double)l, (double)z, f, d};
    out[threadIdx.x] = all[threadIdx.x];
}

__global__ void weigh(float* x) {
    x[threadIdx.x] *= weights[threadIdx.x];
    atomicAdd(&total, cursor[1]);
}

__global__ void reverse(int* x) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

struct Affine { char tag; double slope; float offsets[3]; };
__global__ void by_value(Affine a, double* out) {
    a.offsets[1] += 1;
    out[threadIdx.x] = a.slope * a.tag + a.offsets[threadIdx.x];
}

struct View { int size; float* data; };
__global__ void through_view(View v) {
    if (threadIdx.x < v.size) v.data[threadIdx.x] = v.size;
}

__global__ void optional(const int* maybe, int* out) { out[threadIdx.x] = maybe ? maybe[threadIdx.x] : -1; }

__global__ void gather_rows(float** rows, float* out) { out[threadIdx.x] = rows[threadIdx.x][1]; }

__global__ void ping_pong(int* a, int* b, int steps) {
    __shared__ int staged[32];
    int *from = a, *to = b;
    for (int step = 0; step < steps; ++step) {
        to[threadIdx.x] = from[(threadIdx.x + 1) % 32] + 1;
        __syncthreads();
        int* next = step == 0 ? staged : step % 2 ? a : b;
        from = to, to = next;
    }
}

__global__ void walk(const int* first, int n, int* out) {
    const int* best = first;
    for (const int* p = first + threadIdx.x; p < first + n; p += 1 + (*p & 3))
        if (*p > *best) best = p;
    out[threadIdx.x] = best - first;
}

__global__ void reinterpret(const float4* in, unsigned char* out) {
    union { float4 whole; unsigned char bytes[16]; } both = {in[0]};
    out[threadIdx.x] = both.bytes[threadIdx.x];
}

struct Shape { __device__ virtual int area(int) const = 0; };
struct Square : Shape { __device__ int area(int x) const override { return x * x; } };
struct Strip : Shape { int width = 3; __device__ int area(int x) const override { return x * width; } };
__global__ void virtual_calls(int* x) {
    Square square;
    Strip strip;
    const Shape* shapes[] = {&square, &strip};
    x[threadIdx.x] = shapes[x[threadIdx.x] & 1]->area(x[threadIdx.x]);
}

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__global__ void recursive(int* x) { x[threadIdx.x] = fibonacci(x[threadIdx.x]); }

__device__ __noinline__ void merge_sort(int* x, int n);
__device__ __noinline__ void sort_halves(int* x, int n) {
    merge_sort(x, n / 2);
    merge_sort(x + n / 2, n - n / 2);
}
__device__ __noinline__ void merge_sort(int* x, int n) {
    if (n < 2) return;
    int copy[16];
    for (int i = 0; i < n; ++i) copy[i] = x[i];
    sort_halves(copy, n);
    for (int i = 0, a = 0, b = n / 2; i < n; ++i)
        x[i] = b == n || (a < n / 2 && copy[a] < copy[b]) ? copy[a++] : copy[b++];
}
__global__ void sort_rows(int* x) { merge_sort(x + 16 * threadIdx.x, threadIdx.x + 1); }

__device__ __noinline__ int depth(int n) { return n ? depth(n - 1) * 3 % 7 + 1 : 0; }
__global__ void deep(int* x) { *x = depth(*x); }

__global__ void make_strips(Strip** strips) {
    int* row = (int*)malloc(4 * (threadIdx.x + 1));
    for (int i = 0; i <= threadIdx.x; ++i) row[i] = threadIdx.x;
    __syncthreads();
    Strip* made = strips[blockIdx.x * blockDim.x + threadIdx.x] = new Strip;
    made->width = row[0] + row[threadIdx.x];
    free(row);
}

__global__ void use_strips(Strip** strips, int* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = strips[i]->area(5) + (malloc(1 << 23) != nullptr);
    delete strips[i];
}

__global__ void report(const char* word, double x) {
    printf("%d|%-4u|%05.1f|%llx|%c|%6s|%.2s|%%\n", -(int)threadIdx.x, 7u, x, 1ull << 40, 'k', word, "abc");
    printf("[%*s][%-4s][%*.*f]\n", 4 - 8 * (int)threadIdx.x, "ab", "cd", 6, 2, x);
}

__global__ void insist(const int* x) {
    assert(x[threadIdx.x] < 3);  // The failing line.
}

__device__ void put(float* to, int at) {
    to[at] = 1;  // The faulting line.
}
__global__ void overrun(float* x, int at) { put(x, at); }

__global__ void overrun_shared(int* x) {
    __shared__ int small[4];
    small[threadIdx.x] = threadIdx.x;
    __syncthreads();
    x[0] = small[x[0]];
}

__global__ void delay(long long* waited) {
    const long long start = clock64();
    while (clock64() - start < 100000) {}
    *waited = clock64() - start;
}

__global__ void __launch_bounds__(64) bounded(int* x) { *x = 1; }

__global__ void library_math(const float* x, float* out) {
    const float v = x[threadIdx.x];
    const float all[] = {sinf(v), cosf(v), expf(-fabsf(v)), logf(fabsf(v)), powf(fabsf(v), 0.3f),
                         erff(v), atan2f(v, 2), fmodf(v, 3), (float)tan((double)v), (float)cbrt((double)v)};
    for (int i = 0; i < 10; ++i) out[i * blockDim.x + threadIdx.x] = all[i];
}

int main() {
    std::vector<float> host(32);
    scale<float, 2><<<1, 32>>>(host.data());
    scale<int, 3><<<1, 32>>>(nullptr);
    architecture<<<1, 1>>>(nullptr);
    cudaThreadSynchronize();
}
