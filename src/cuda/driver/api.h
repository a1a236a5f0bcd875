// The part of NVIDIA's driver API that we call, as of CUDA 11.0. The simulated driver holds these declarations to
// NVIDIA's header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace loadstone::cuda {

using Address = unsigned long long;
using ContextHandle = struct ContextObject*;
using EventHandle = struct EventObject*;
using FunctionHandle = struct FunctionObject*;
using GraphExecHandle = struct GraphExecObject*;
using GraphHandle = struct GraphObject*;
using GraphNodeHandle = struct GraphNodeObject*;
using ModuleHandle = struct ModuleObject*;
using StreamHandle = struct StreamObject*;

enum class Result : int {
  Success = 0,
  OutOfMemory = 2,
  NotInitialized = 3,
  StubLibrary = 34,
  NoDevice = 100,
  JitCompilerNotFound = 221,
  NotReady = 600,
  IllegalAddress = 700,
  LaunchTimeout = 702,
  LaunchFailed = 719,
  SystemDriverMismatch = 803,
};

enum class DeviceProperty : int { Multiprocessors = 16, CapabilityMajor = 75, CapabilityMinor = 76 };
enum class PointerProperty : int { MemoryType = 2, IsManaged = 8, DeviceOrdinal = 9, RangeStart = 11, RangeSize = 12 };
enum class JitOption : int { ErrorLog = 5, ErrorLogBytes = 6 };

inline constexpr unsigned kMemoryOfDevice = 2;
inline constexpr unsigned kPortableHostMemory = 1;
inline constexpr unsigned kEventWithoutTiming = 2;

struct KernelNode {
  FunctionHandle function;
  unsigned grid_x, grid_y, grid_z;
  unsigned block_x, block_y, block_z;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
};

// Where a function has several versions, the plain name is the oldest. Each returns a Result.
// clang-format off
#define LOADSTONE_CUDA_FUNCTIONS(X) \
  X(cuDriverGetVersion, int*) \
  X(cuInit, unsigned) \
  X(cuGetErrorName, Result, const char**) \
  X(cuDeviceGetCount, int*) \
  X(cuDeviceGet, int*, int) \
  X(cuDeviceGetName, char*, int, int) \
  X(cuDeviceGetAttribute, int*, DeviceProperty, int) \
  X(cuDeviceTotalMem_v2, size_t*, int) \
  X(cuDevicePrimaryCtxRetain, ContextHandle*, int) \
  X(cuCtxPushCurrent_v2, ContextHandle) \
  X(cuCtxPopCurrent_v2, ContextHandle*) \
  X(cuCtxSynchronize, void) \
  X(cuMemAlloc_v2, Address*, size_t) \
  X(cuMemFree_v2, Address) \
  X(cuMemHostAlloc, void**, size_t, unsigned) \
  X(cuMemFreeHost, void*) \
  X(cuMemcpyAsync, Address, Address, size_t, StreamHandle) \
  X(cuPointerGetAttributes, unsigned, PointerProperty*, void**, Address) \
  X(cuStreamCreate, StreamHandle*, unsigned) \
  X(cuStreamDestroy_v2, StreamHandle) \
  X(cuStreamGetCtx, StreamHandle, ContextHandle*) \
  X(cuStreamIsCapturing, StreamHandle, int*) \
  X(cuStreamSynchronize, StreamHandle) \
  X(cuStreamWaitEvent, StreamHandle, EventHandle, unsigned) \
  X(cuEventCreate, EventHandle*, unsigned) \
  X(cuEventDestroy_v2, EventHandle) \
  X(cuEventRecord, EventHandle, StreamHandle) \
  X(cuEventQuery, EventHandle) \
  X(cuEventSynchronize, EventHandle) \
  X(cuModuleLoadDataEx, ModuleHandle*, const void*, unsigned, JitOption*, void**) \
  X(cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*) \
  X(cuLaunchKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    StreamHandle, void**, void**) \
  X(cuGraphCreate, GraphHandle*, unsigned) \
  X(cuGraphDestroy, GraphHandle) \
  X(cuGraphAddKernelNode, GraphNodeHandle*, GraphHandle, const GraphNodeHandle*, size_t, const KernelNode*) \
  X(cuGraphInstantiate_v2, GraphExecHandle*, GraphHandle, GraphNodeHandle*, char*, size_t) \
  X(cuGraphExecDestroy, GraphExecHandle) \
  X(cuGraphLaunch, GraphExecHandle, StreamHandle)
// clang-format on

struct Functions {
#define LOADSTONE_DECLARE(name, ...) Result (*name)(__VA_ARGS__) = nullptr;
  LOADSTONE_CUDA_FUNCTIONS(LOADSTONE_DECLARE)
#undef LOADSTONE_DECLARE
};

inline Address address_from(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

inline void* pointer_from(Address address) {
  return reinterpret_cast<void*>(static_cast<uintptr_t>(address));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace loadstone::cuda
