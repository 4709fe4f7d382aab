// HIP on top of nvcc's own headers. Only the warp operations differ on the device.
#pragma once

#define __HIP__ 1
#define __HIPCC__ 1
#define __HIP_PLATFORM_AMD__ 1
#ifdef __CUDA_ARCH__
#define __HIP_DEVICE_COMPILE__ 1
#endif

#include <assert.h>
#include <stdint.h>
#include <stdio.h>

// These come first, since they overload names that warp.h makes into macros.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "hip_runtime_api.h"
#include "hip_vector_types.h"
#include "warp.h"

// Tells the importer that a warp is as wide as the machine's.
__device__ char __lanewise_hip;

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...) \
    kernel<<<(grid), (block), (shared), (stream)>>>(__VA_ARGS__)

static __device__ inline unsigned __bitextract_u32(unsigned x, unsigned start, unsigned width) {
    return x >> start % 32 & ((1u << width % 32) - 1);
}

#define unsafeAtomicAdd atomicAdd
#define safeAtomicAdd atomicAdd
