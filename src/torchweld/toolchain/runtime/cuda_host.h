// Read before a .cu file whose host half clang compiles. It gives clang the headers that nvcc would,
// so that a call means the same to both. Device code only has to pass; nothing is made of it.
#pragma once
#pragma clang system_header
// Libraries would take another branch for clang's own CUDA.
#undef __CUDA__
#define __NV_NO_HOST_COMPILER_CHECK 1
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

// nvcc lets a later declaration make a function callable on the device, and clang does not. So the
// C library's are read as callable on both sides, and what they would include is read before.
#include <assert.h>
#ifdef _MSC_VER
#include <intrin0.h>
#include <vcruntime_new.h>
#else
#include <stdio.h>
#include <limits>
#include <new>
#include <utility>
#include <bits/stl_algobase.h>
#endif
#pragma clang force_cuda_host_device begin
#ifdef _MSC_VER
// These declare some of the others' functions again.
#include <float.h>
#include <io.h>
#include <process.h>
#include <stdio.h>
#include <corecrt_terminate.h>
#endif
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <cmath>
#include <cstdlib>
#pragma clang force_cuda_host_device end
#include <new>
#ifdef __CUDACC_EXTENDED_LAMBDA__
#include <functional>
#endif
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include "crt/host_defines.h"
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
// For MSVC they are spelt as a __declspec, which clang does not know.
#undef __annotate__
#undef __location__
#define __annotate__(what) __attribute__((what))
#define __location__(where) __attribute__((where))
#pragma clang force_cuda_host_device begin
#include "cuda_runtime.h"
#pragma clang force_cuda_host_device end

// nvcc declares these only in the device's pass.
extern "C" {
#ifndef _MSC_VER
__device__ int printf(const char*, ...);
#endif
__device__ void __assert_fail(const char*, const char*, unsigned, const char*) noexcept;
__device__ void _wassert(const wchar_t*, const wchar_t*, unsigned);
}
__device__ void* operator new(size_t, void*) noexcept;
__device__ void* operator new[](size_t, void*) noexcept;
__device__ void operator delete(void*, void*) noexcept;

// clang launches through CUDA's oldest interface, whose calls show the size and place of each
// argument. These lead from there to today's; see compile/cuda/host_code.py.
static inline unsigned cudaConfigureCall(dim3 grid, dim3 block = 1, size_t shared = 0,
                                         cudaStream_t stream = 0) {
  return __cudaPushCallConfiguration(grid, block, shared, stream);
}
struct __torchweld_arguments {
  unsigned count;
  void* values[256];
};
__attribute__((visibility("hidden"))) inline thread_local __torchweld_arguments __torchweld_next;
extern "C" cudaError_t CUDARTAPI __cudaPopCallConfiguration(dim3*, dim3*, size_t*, void*);
static int __torchweld_argument(void*, size_t, size_t) __asm__("__torchweld_argument");
static int __torchweld_launch(const void*) __asm__("__torchweld_launch");
__attribute__((used)) static int __torchweld_argument(void* value, size_t, size_t) {
  __torchweld_next.values[__torchweld_next.count++] = value;
  return 0;
}
__attribute__((used)) static int __torchweld_launch(const void* kernel) {
  dim3 grid, block;
  size_t shared;
  cudaStream_t stream;
  __torchweld_next.count = 0;
  if (__cudaPopCallConfiguration(&grid, &block, &shared, &stream) != cudaSuccess) return 1;
  return cudaLaunchKernel(kernel, grid, block, __torchweld_next.values, shared, stream);
}
