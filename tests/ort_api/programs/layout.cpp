// Compiles only if our declarations match Microsoft's header: each slot's position and signature, each struct's
// layout, and each number. It prints how many of our slots the header has, and how many slots the header has.
#include <onnxruntime_c_api.h>

#include <cstdio>

#include "loadstone/element_type.h"
#include "loadstone/error.h"
#include "loadstone/log.h"
#include "ort_api/abi.h"
#include "ort_api/plugins/abi.h"
#include "ort_api/slots.h"

namespace {

using namespace loadstone;
using namespace loadstone::ort_api;

// Only a function of the system's convention matches.
template <class Result, class... Args>
constexpr bool fits(Result(LOADSTONE_SYSTEM_CALL*)(Args...), SlotDescription slot) {
  size_t index = 0;
  const bool result_fits =
      std::is_same_v<Result, OrtStatus*> ? slot.result() == 's' : has_letter<Result>(slot.result());
  return result_fits && slot.arguments().size() == sizeof...(Args) &&
         (has_letter<Args>(slot.arguments()[index++]) && ...);
}

#define LOADSTONE_SLOT(name, signature)                                                   \
  if constexpr (requires { &Api::name; }) {                                               \
    static_assert(offsetof(Api, name) == (index_of(Slot::name) - First) * sizeof(void*)); \
    static_assert(fits(decltype(Api::name)(), {#name, signature}));                       \
    ++count;                                                                              \
  }

template <class Api, size_t First>
size_t check_main_table() {
  size_t count = 0;
#include "ort_api/api_slots.inc"
  return count;
}

template <class Api, size_t First>
size_t check_compile_table() {
  size_t count = 0;
#include "ort_api/compile_slots.inc"
  return count;
}

template <class Api, size_t First>
size_t check_editor_table() {
  size_t count = 0;
#include "ort_api/editor_slots.inc"
  return count;
}

template <class Api, size_t First>
size_t check_plugin_table() {
  size_t count = 0;
#include "ort_api/plugin_slots.inc"
  return count;
}

template <class A, class B>
constexpr bool alike(A*, B*) {
  if constexpr (std::is_void_v<A> || std::is_void_v<B>) {
    return std::is_same_v<A, B>;
  } else {
    return sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B>;
  }
}

template <class T>
constexpr T* kNull = nullptr;

template <class ResultA, class... A, class ResultB, class... B>
constexpr bool same_call(ResultA(LOADSTONE_SYSTEM_CALL*)(A...), ResultB(LOADSTONE_SYSTEM_CALL*)(B...)) {
  return alike(kNull<ResultA>, kNull<ResultB>) && (alike(kNull<A>, kNull<B>) && ...);
}

#define SAME_FIELD(Theirs, theirs, Ours, ours)                      \
  static_assert(offsetof(Theirs, theirs) == offsetof(Ours, ours) && \
                alike(kNull<decltype(Theirs::theirs)>, kNull<decltype(Ours::ours)>))
#define SAME_FUNCTION(Theirs, theirs, Ours, ours)                   \
  static_assert(offsetof(Theirs, theirs) == offsetof(Ours, ours) && \
                same_call(decltype(Theirs::theirs)(), decltype(Ours::ours)()))
#define SAME_NUMBER(theirs, ours) static_assert(static_cast<int>(theirs) == static_cast<int>(ours))

static_assert(sizeof(OrtApiBase) == sizeof(ApiBase));
SAME_FUNCTION(OrtApiBase, GetApi, ApiBase, get_api);
SAME_FUNCTION(OrtApiBase, GetVersionString, ApiBase, get_version_string);

SAME_FIELD(OrtAllocator, version, Allocator, version);
SAME_FUNCTION(OrtAllocator, Alloc, Allocator, allocate);
SAME_FUNCTION(OrtAllocator, Free, Allocator, free);
SAME_FUNCTION(OrtAllocator, Info, Allocator, info);
SAME_FUNCTION(OrtAllocator, Reserve, Allocator, reserve);
SAME_FUNCTION(OrtAllocator, GetStats, Allocator, get_statistics);
SAME_FUNCTION(OrtAllocator, AllocOnStream, Allocator, allocate_on_stream);
#if ORT_API_VERSION > 24  // The linter has an older header.
SAME_FUNCTION(OrtAllocator, Shrink, Allocator, shrink);
static_assert(sizeof(OrtAllocator) == sizeof(Allocator));
#endif

SAME_FIELD(OrtCustomOp, version, CustomOp, version);
SAME_FUNCTION(OrtCustomOp, CreateKernel, CustomOp, create_kernel);
SAME_FUNCTION(OrtCustomOp, GetName, CustomOp, name);
SAME_FUNCTION(OrtCustomOp, GetExecutionProviderType, CustomOp, provider);
SAME_FUNCTION(OrtCustomOp, GetInputType, CustomOp, input_type);
SAME_FUNCTION(OrtCustomOp, GetInputTypeCount, CustomOp, input_count);
SAME_FUNCTION(OrtCustomOp, GetOutputType, CustomOp, output_type);
SAME_FUNCTION(OrtCustomOp, GetOutputTypeCount, CustomOp, output_count);
SAME_FUNCTION(OrtCustomOp, KernelCompute, CustomOp, compute);
SAME_FUNCTION(OrtCustomOp, KernelDestroy, CustomOp, destroy_kernel);
SAME_FUNCTION(OrtCustomOp, GetInputCharacteristic, CustomOp, input_presence);
SAME_FUNCTION(OrtCustomOp, GetOutputCharacteristic, CustomOp, output_presence);
SAME_FUNCTION(OrtCustomOp, GetInputMemoryType, CustomOp, input_memory_type);
SAME_FUNCTION(OrtCustomOp, GetVariadicInputMinArity, CustomOp, least_variadic_inputs);
SAME_FUNCTION(OrtCustomOp, GetVariadicInputHomogeneity, CustomOp, variadic_inputs_are_alike);
SAME_FUNCTION(OrtCustomOp, GetVariadicOutputMinArity, CustomOp, least_variadic_outputs);
SAME_FUNCTION(OrtCustomOp, GetVariadicOutputHomogeneity, CustomOp, variadic_outputs_are_alike);
SAME_FUNCTION(OrtCustomOp, CreateKernelV2, CustomOp, create_kernel_or_fail);
SAME_FUNCTION(OrtCustomOp, KernelComputeV2, CustomOp, compute_or_fail);
SAME_FUNCTION(OrtCustomOp, InferOutputShapeFn, CustomOp, infer_shapes);
SAME_FUNCTION(OrtCustomOp, GetStartVersion, CustomOp, start_version);
SAME_FUNCTION(OrtCustomOp, GetEndVersion, CustomOp, end_version);

SAME_FIELD(OrtCUDAProviderOptions, device_id, CudaOptions, device_id);
SAME_FIELD(OrtCUDAProviderOptions, gpu_mem_limit, CudaOptions, gpu_mem_limit);
SAME_FIELD(OrtCUDAProviderOptions, has_user_compute_stream, CudaOptions, has_user_compute_stream);
SAME_FIELD(OrtCUDAProviderOptions, user_compute_stream, CudaOptions, user_compute_stream);
SAME_FIELD(OrtTensorRTProviderOptions, device_id, TensorRtOptions, device_id);
SAME_FIELD(OrtTensorRTProviderOptions, has_user_compute_stream, TensorRtOptions, has_user_compute_stream);
SAME_FIELD(OrtTensorRTProviderOptions, user_compute_stream, TensorRtOptions, user_compute_stream);

static_assert(sizeof(OrtEnvCreationOptions) == sizeof(EnvironmentOptions));
SAME_FIELD(OrtEnvCreationOptions, version, EnvironmentOptions, version);
SAME_FIELD(OrtEnvCreationOptions, logging_severity_level, EnvironmentOptions, log_level);
SAME_FIELD(OrtEnvCreationOptions, log_id, EnvironmentOptions, log_id);
SAME_FUNCTION(OrtEnvCreationOptions, custom_logging_function, EnvironmentOptions, logging_function);
SAME_FIELD(OrtEnvCreationOptions, custom_logging_param, EnvironmentOptions, logging_state);
SAME_FIELD(OrtEnvCreationOptions, threading_options, EnvironmentOptions, threading);
SAME_FIELD(OrtEnvCreationOptions, config_entries, EnvironmentOptions, configuration);

SAME_FIELD(OrtDataTransferImpl, ort_version_supported, TransferImpl, version);
SAME_FUNCTION(OrtDataTransferImpl, Release, TransferImpl, release);
SAME_FUNCTION(OrtDataTransferImpl, CanCopy, TransferImpl, can_copy);
SAME_FUNCTION(OrtDataTransferImpl, CopyTensors, TransferImpl, copy);

SAME_FIELD(OrtSyncNotificationImpl, ort_version_supported, NotificationImpl, version);
SAME_FUNCTION(OrtSyncNotificationImpl, Release, NotificationImpl, release);
SAME_FUNCTION(OrtSyncNotificationImpl, Activate, NotificationImpl, activate);
SAME_FUNCTION(OrtSyncNotificationImpl, WaitOnDevice, NotificationImpl, wait_on_device);
SAME_FUNCTION(OrtSyncNotificationImpl, WaitOnHost, NotificationImpl, wait_on_host);

SAME_FIELD(OrtSyncStreamImpl, ort_version_supported, StreamImpl, version);
SAME_FUNCTION(OrtSyncStreamImpl, Release, StreamImpl, release);
SAME_FUNCTION(OrtSyncStreamImpl, GetHandle, StreamImpl, handle);
SAME_FUNCTION(OrtSyncStreamImpl, CreateNotification, StreamImpl, create_notification);
SAME_FUNCTION(OrtSyncStreamImpl, Flush, StreamImpl, flush);
SAME_FUNCTION(OrtSyncStreamImpl, OnSessionRunEnd, StreamImpl, end_run);

SAME_FIELD(OrtNodeFusionOptions, drop_constant_initializers, FusionOptions, drops_constants);
SAME_FIELD(OrtNodeComputeInfo, ort_version_supported, ComputeInfo, version);
SAME_FUNCTION(OrtNodeComputeInfo, CreateState, ComputeInfo, create_state);
SAME_FUNCTION(OrtNodeComputeInfo, Compute, ComputeInfo, compute);
SAME_FUNCTION(OrtNodeComputeInfo, ReleaseState, ComputeInfo, release_state);

SAME_FIELD(OrtKernelImpl, ort_version_supported, KernelImpl, version);
SAME_FUNCTION(OrtKernelImpl, Compute, KernelImpl, compute);
SAME_FUNCTION(OrtKernelImpl, Release, KernelImpl, release);
SAME_FUNCTION(OrtKernelImpl, PrePackWeight, KernelImpl, pack_weight);

SAME_FIELD(OrtEp, ort_version_supported, Ep, version);
SAME_FUNCTION(OrtEp, GetName, Ep, name);
SAME_FUNCTION(OrtEp, GetCapability, Ep, get_capability);
SAME_FUNCTION(OrtEp, Compile, Ep, compile);
SAME_FUNCTION(OrtEp, ReleaseNodeComputeInfos, Ep, release_compute_infos);
SAME_FUNCTION(OrtEp, GetPreferredDataLayout, Ep, preferred_layout);
SAME_FUNCTION(OrtEp, ShouldConvertDataLayoutForOp, Ep, should_convert_layout);
SAME_FUNCTION(OrtEp, SetDynamicOptions, Ep, set_dynamic_options);
SAME_FUNCTION(OrtEp, OnRunStart, Ep, start_run);
SAME_FUNCTION(OrtEp, OnRunEnd, Ep, end_run);
SAME_FUNCTION(OrtEp, CreateAllocator, Ep, create_allocator);
SAME_FUNCTION(OrtEp, CreateSyncStreamForDevice, Ep, create_stream);
SAME_FUNCTION(OrtEp, GetCompiledModelCompatibilityInfo, Ep, compatibility_info);
SAME_FUNCTION(OrtEp, GetKernelRegistry, Ep, kernel_registry);
SAME_FUNCTION(OrtEp, IsConcurrentRunSupported, Ep, runs_concurrently);
#if ORT_API_VERSION > 24
SAME_FUNCTION(OrtEp, Sync, Ep, synchronize);
SAME_FUNCTION(OrtEp, IsGraphCaptureEnabled, Ep, captures_graphs);
SAME_FUNCTION(OrtEp, OnSessionInitializationEnd, Ep, finish_loading);
SAME_FUNCTION(OrtEp, GetDefaultMemoryDevice, Ep, default_memory);
SAME_FUNCTION(OrtEp, GetWeightlessSupport, Ep, weightless_support);
SAME_FUNCTION(OrtEp, GetEpContextDataCallbackSupport, Ep, context_callback_support);
static_assert(sizeof(OrtEp) == sizeof(Ep));
#endif

SAME_FIELD(OrtEpFactory, ort_version_supported, EpFactory, version);
SAME_FUNCTION(OrtEpFactory, GetName, EpFactory, name);
SAME_FUNCTION(OrtEpFactory, GetVendor, EpFactory, vendor);
SAME_FUNCTION(OrtEpFactory, GetSupportedDevices, EpFactory, supported_devices);
SAME_FUNCTION(OrtEpFactory, CreateEp, EpFactory, create_ep);
SAME_FUNCTION(OrtEpFactory, ReleaseEp, EpFactory, release_ep);
SAME_FUNCTION(OrtEpFactory, GetVendorId, EpFactory, vendor_id);
SAME_FUNCTION(OrtEpFactory, GetVersion, EpFactory, release_number);
SAME_FUNCTION(OrtEpFactory, ValidateCompiledModelCompatibilityInfo, EpFactory, check_compatibility);
SAME_FUNCTION(OrtEpFactory, CreateAllocator, EpFactory, create_allocator);
SAME_FUNCTION(OrtEpFactory, ReleaseAllocator, EpFactory, release_allocator);
SAME_FUNCTION(OrtEpFactory, CreateDataTransfer, EpFactory, create_transfer);
SAME_FUNCTION(OrtEpFactory, IsStreamAware, EpFactory, has_streams);
SAME_FUNCTION(OrtEpFactory, CreateSyncStreamForDevice, EpFactory, create_stream);
SAME_FUNCTION(OrtEpFactory, GetHardwareDeviceIncompatibilityDetails, EpFactory, explain_incompatibility);
SAME_FUNCTION(OrtEpFactory, GetNumCustomOpDomains, EpFactory, count_domains);
SAME_FUNCTION(OrtEpFactory, GetCustomOpDomains, EpFactory, get_domains);

static_assert(same_call(OrtKernelCreateFunc(), CreateKernelFunction()));
static_assert(same_call(EpSelectionDelegate(), SelectionFunction()));
static_assert(same_call(RegisterCustomOpsFn(), RegisterFunction()));
static_assert(std::is_same_v<RunAsyncCallbackFn, void (*)(void*, OrtValue**, size_t, OrtStatus*)>);
static_assert(std::is_same_v<RunCallback, void (*)(void*, ValueHandle**, size_t, Status*)>);
static_assert(std::is_same_v<ORTCHAR_T, PathCharacter>);

SAME_NUMBER(ORT_FAIL, ErrorCode::Fail);
SAME_NUMBER(ORT_INVALID_ARGUMENT, ErrorCode::InvalidArgument);
SAME_NUMBER(ORT_NO_SUCHFILE, ErrorCode::NoSuchFile);
SAME_NUMBER(ORT_RUNTIME_EXCEPTION, ErrorCode::RuntimeException);
SAME_NUMBER(ORT_INVALID_PROTOBUF, ErrorCode::InvalidProtobuf);
SAME_NUMBER(ORT_NOT_IMPLEMENTED, ErrorCode::NotImplemented);
SAME_NUMBER(ORT_INVALID_GRAPH, ErrorCode::InvalidGraph);
SAME_NUMBER(ORT_EP_FAIL, ErrorCode::ProviderFail);
SAME_NUMBER(ORT_MODEL_LOAD_CANCELED, ErrorCode::LoadCancelled);
SAME_NUMBER(ORT_MODEL_REQUIRES_COMPILATION, ErrorCode::NeedsCompilation);
SAME_NUMBER(ORT_NOT_FOUND, ErrorCode::NotFound);
SAME_NUMBER(OrtEpDataLayout_NHWC, Layout::ChannelsLast);
SAME_NUMBER(OrtCompiledModelCompatibility_EP_UNSUPPORTED, Compatibility::Unsupported);
SAME_NUMBER(ORT_LOGGING_LEVEL_VERBOSE, LogLevel::Verbose);
SAME_NUMBER(ORT_LOGGING_LEVEL_WARNING, LogLevel::Warning);
SAME_NUMBER(ORT_LOGGING_LEVEL_FATAL, LogLevel::Fatal);
SAME_NUMBER(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, ElementType::Float32);
SAME_NUMBER(ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, ElementType::String);
SAME_NUMBER(ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, ElementType::Bfloat16);
SAME_NUMBER(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1, ElementType::Float4E2M1);
SAME_NUMBER(ONNX_TYPE_TENSOR, OnnxType::Tensor);
SAME_NUMBER(ONNX_TYPE_SEQUENCE, OnnxType::Sequence);
SAME_NUMBER(ONNX_TYPE_MAP, OnnxType::Map);
SAME_NUMBER(ONNX_TYPE_OPTIONAL, OnnxType::Optional);
SAME_NUMBER(OrtMemoryInfoDeviceType_CPU, DeviceType::Cpu);
SAME_NUMBER(OrtMemoryInfoDeviceType_GPU, DeviceType::Gpu);
SAME_NUMBER(OrtMemoryInfoDeviceType_NPU, DeviceType::Npu);
SAME_NUMBER(OrtHardwareDeviceType_CPU, DeviceType::Cpu);
SAME_NUMBER(OrtDeviceAllocator, AllocatorType::Device);
SAME_NUMBER(OrtArenaAllocator, AllocatorType::Arena);
SAME_NUMBER(OrtMemTypeCPUInput, MemoryType::CpuInput);
SAME_NUMBER(OrtMemTypeCPUOutput, MemoryType::CpuOutput);
SAME_NUMBER(OrtMemTypeDefault, MemoryType::Default);
SAME_NUMBER(OrtDeviceMemoryType_HOST_ACCESSIBLE, DeviceMemoryType::HostAccessible);
SAME_NUMBER(ORT_OP_ATTR_INT, AttributeType::Int);
SAME_NUMBER(ORT_OP_ATTR_FLOATS, AttributeType::Floats);
SAME_NUMBER(ORT_OP_ATTR_STRINGS, AttributeType::Strings);
SAME_NUMBER(INPUT_OUTPUT_OPTIONAL, Presence::Optional);
SAME_NUMBER(INPUT_OUTPUT_VARIADIC, Presence::Variadic);

}  // namespace

int main() {
  std::printf("%d %zu %zu %zu %zu %zu %zu %zu %zu\n", ORT_API_VERSION, check_main_table<OrtApi, 0>(),
              sizeof(OrtApi) / sizeof(void*), check_compile_table<OrtCompileApi, kFirstCompileSlot>(),
              sizeof(OrtCompileApi) / sizeof(void*), check_editor_table<OrtModelEditorApi, kFirstEditorSlot>(),
              sizeof(OrtModelEditorApi) / sizeof(void*), check_plugin_table<OrtEpApi, kFirstPluginSlot>(),
              sizeof(OrtEpApi) / sizeof(void*));
}
