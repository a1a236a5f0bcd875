// The functions that clients import by name or by ordinal. exports.def lists them for Windows.

#include "ort_api/api.h"
#include "ort_api/options.h"
#include "ort_api/status.h"

namespace loadstone::ort_api {
namespace {

Status* request_by_export(Options* options, std::string_view provider, int device = 0) noexcept try {
  if (options == nullptr) fail_argument("the session options are null, and must not be.");
  request_provider(*options, provider, device_setting(device));
  return nullptr;
} catch (...) {
  return status_of_exception();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): clients require these names.

LOADSTONE_C_EXPORT const ApiBase* LOADSTONE_SYSTEM_CALL OrtGetApiBase() noexcept { return api_base(); }

// By this export, doctor and swap tell our library from Microsoft's.
LOADSTONE_C_EXPORT const char* LOADSTONE_SYSTEM_CALL LoadstoneGetVersion() noexcept { return product_version(); }

LOADSTONE_C_EXPORT void* LOADSTONE_SYSTEM_CALL OrtGetWinMLAdapter(uint32_t) noexcept { return nullptr; }

#define LOADSTONE_PROVIDER_EXPORT(suffix, provider, ...)                                             \
  LOADSTONE_C_EXPORT Status* LOADSTONE_SYSTEM_CALL OrtSessionOptionsAppendExecutionProvider##suffix( \
      Options* options, __VA_ARGS__) noexcept {                                                      \
    return request_by_export(options, provider);                                                     \
  }

#define LOADSTONE_GPU_EXPORT(suffix, provider)                                                       \
  LOADSTONE_C_EXPORT Status* LOADSTONE_SYSTEM_CALL OrtSessionOptionsAppendExecutionProvider##suffix( \
      Options* options, int device) noexcept {                                                       \
    return request_by_export(options, provider, device);                                             \
  }

LOADSTONE_GPU_EXPORT(_CUDA, "CUDA")
LOADSTONE_GPU_EXPORT(_Tensorrt, "TensorRT")
LOADSTONE_GPU_EXPORT(_DML, "DML")
LOADSTONE_PROVIDER_EXPORT(_CPU, "CPU", int)
LOADSTONE_PROVIDER_EXPORT(_ROCM, "ROCM", int)
LOADSTONE_PROVIDER_EXPORT(_MIGraphX, "MIGraphX", int)
LOADSTONE_PROVIDER_EXPORT(_Dnnl, "Dnnl", int)
LOADSTONE_PROVIDER_EXPORT(_OpenVINO, "OpenVINO", const char*)
LOADSTONE_PROVIDER_EXPORT(_CoreML, "CoreML", uint32_t)
LOADSTONE_PROVIDER_EXPORT(_Nnapi, "Nnapi", uint32_t)

LOADSTONE_C_EXPORT Status* LOADSTONE_SYSTEM_CALL OrtSessionOptionsAppendExecutionProviderEx_DML(Options* options, void*,
                                                                                                void* queue) noexcept {
  return request_by_export(options, "DML", adapter_number_of(queue));
}

// NOLINTEND(readability-identifier-naming)

}  // namespace loadstone::ort_api
