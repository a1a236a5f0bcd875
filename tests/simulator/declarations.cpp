// Holds the product's declarations of the driver API to NVIDIA's header. It has no code.
#include <type_traits>

#include "cuda/driver/api.h"
#include "simulator/simulator.h"

namespace simulator {
namespace {

namespace ours = loadstone::cuda;

// Handles and structs are told apart only by their names.
template <class A, class B>
constexpr bool is_alike() {
  if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
    return is_alike<std::remove_cv_t<std::remove_pointer_t<A>>, std::remove_cv_t<std::remove_pointer_t<B>>>();
  } else if constexpr (std::is_enum_v<B>) {
    return (std::is_enum_v<A> || std::is_integral_v<A>) && sizeof(A) == sizeof(B);
  } else {
    return std::is_same_v<A, B> || (std::is_class_v<A> && std::is_class_v<B>);
  }
}

template <class... Ours, class... Theirs>
constexpr bool take_the_same(ours::Result (*)(Ours...), CUresult (*)(Theirs...)) {
  return (is_alike<Ours, Theirs>() && ...);
}

#define LOADSTONE_SAME_FUNCTION(name, ...) static_assert(take_the_same(ours::Functions().name, decltype (&(name))()));
LOADSTONE_CUDA_FUNCTIONS(LOADSTONE_SAME_FUNCTION)

#define LOADSTONE_SAME_NUMBER(mine, theirs) static_assert(static_cast<int>(ours::mine) == (theirs))
LOADSTONE_SAME_NUMBER(Result::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
LOADSTONE_SAME_NUMBER(Result::NotInitialized, CUDA_ERROR_NOT_INITIALIZED);
LOADSTONE_SAME_NUMBER(Result::StubLibrary, CUDA_ERROR_STUB_LIBRARY);
LOADSTONE_SAME_NUMBER(Result::NoDevice, CUDA_ERROR_NO_DEVICE);
LOADSTONE_SAME_NUMBER(Result::JitCompilerNotFound, CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
LOADSTONE_SAME_NUMBER(Result::NotReady, CUDA_ERROR_NOT_READY);
LOADSTONE_SAME_NUMBER(Result::IllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS);
LOADSTONE_SAME_NUMBER(Result::LaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT);
LOADSTONE_SAME_NUMBER(Result::LaunchFailed, CUDA_ERROR_LAUNCH_FAILED);
LOADSTONE_SAME_NUMBER(Result::SystemDriverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
LOADSTONE_SAME_NUMBER(DeviceProperty::Multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
LOADSTONE_SAME_NUMBER(DeviceProperty::CapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
LOADSTONE_SAME_NUMBER(DeviceProperty::CapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
LOADSTONE_SAME_NUMBER(PointerProperty::MemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
LOADSTONE_SAME_NUMBER(PointerProperty::IsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED);
LOADSTONE_SAME_NUMBER(PointerProperty::DeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
LOADSTONE_SAME_NUMBER(PointerProperty::RangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
LOADSTONE_SAME_NUMBER(PointerProperty::RangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
LOADSTONE_SAME_NUMBER(JitOption::ErrorLog, CU_JIT_ERROR_LOG_BUFFER);
LOADSTONE_SAME_NUMBER(JitOption::ErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
LOADSTONE_SAME_NUMBER(kMemoryOfDevice, CU_MEMORYTYPE_DEVICE);
LOADSTONE_SAME_NUMBER(kPortableHostMemory, CU_MEMHOSTALLOC_PORTABLE);
LOADSTONE_SAME_NUMBER(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING);

static_assert(sizeof(ours::KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
static_assert(offsetof(ours::KernelNode, block_x) == offsetof(CUDA_KERNEL_NODE_PARAMS_v1, blockDimX));
static_assert(offsetof(ours::KernelNode, arguments) == offsetof(CUDA_KERNEL_NODE_PARAMS_v1, kernelParams));

}  // namespace
}  // namespace simulator
