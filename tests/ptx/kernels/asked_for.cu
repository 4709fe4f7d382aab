// What an author asks of the hardware by name.
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>

__global__ void approximate(float* a, float* b) { *a = __fdividef(__log2f(*a), fmaxf(b[0], b[1])); }

__global__ void flushing(float* a, float* b) {
    asm("{ .reg .f32 p; mul.ftz.f32 p, %1, %2; add.ftz.f32 %0, p, %1; }" : "=f"(*a) : "f"(b[0]), "f"(b[1]));
}

__global__ void hinted(float4* a, const float4* b) { __stcg(a + threadIdx.x, __ldcs(b + threadIdx.x)); }

__global__ void read_only(float** a, float* b) { a[0][threadIdx.x] = __ldg(b + threadIdx.x); }

__global__ void wide(float* a, int* b) { *(float4*)(a + threadIdx.x * b[0]) = *(float4*)(a + b[1]); }

__global__ void volatile_shared(float* a, float* b) {
    __shared__ float staged[64];
    volatile float* s = staged;
    s[threadIdx.x] = a[threadIdx.x];
    b[threadIdx.x] = s[threadIdx.x + 1];
}

__global__ void scoped(int* a, int* b) { atomicAdd_system(a, b[threadIdx.x]); }

__global__ void halves(half2* a, half2* b) { *a = __hfma2(b[0], b[1], *a); }

__global__ void tensor_cores(float* a, half* b) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half staged[256];
    __pipeline_memcpy_async(staged + 8 * threadIdx.x, b + 8 * threadIdx.x, 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    load_matrix_sync(left, staged, 16);
    load_matrix_sync(right, b, 16);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(a, sum, 16, mem_row_major);
}

__global__ void timer(long long* a, int*) { *a = clock64(); }

__global__ void __launch_bounds__(256, 4) bounded(int* a, int* b) { *a = *b; }

__global__ void video(unsigned* a, unsigned* b) {
    asm("vadd4.u32.u32.u32.sat %0, %1, %2, %3;" : "=r"(*a) : "r"(b[0]), "r"(b[1]), "r"(0));
}

__global__ void sample(float* a, cudaTextureObject_t* b) { *a = tex2D<float>(*b, threadIdx.x, 1); }
