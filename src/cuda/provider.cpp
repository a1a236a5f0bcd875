#include "cuda/provider.h"

#include "base/platform/process.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "cuda/device.h"
#include "gpu/provider.h"

namespace loadstone::cuda {
namespace {

// A name overrules the program's number, unless that device has it too.
int64_t ordinal_for(const ProviderRequest& request) {
  const std::vector<CudaGpuInfo>& devices = Driver::started().devices();
  if (!request.device_name || request.device_name->empty()) return request.device_id;
  const auto is_named = [&](const CudaGpuInfo& device) {
    return contains(lower_case(device.name), lower_case(*request.device_name));
  };
  if (request.device_id < std::ssize(devices) && is_named(devices[request.device_id])) return request.device_id;
  const auto found = std::ranges::find_if(devices, is_named);
  if (found == devices.end())
    fail(ErrorCode::ProviderFail, "none of CUDA's devices has {} in its name", in_quotes(*request.device_name));
  return found - devices.begin();
}

std::shared_ptr<const CudaDevice> shared_device(int64_t ordinal) {
  struct OpenDevices {
    std::mutex mutex;
    std::map<int64_t, std::shared_ptr<const CudaDevice>> devices;
  };
  static auto* const open = new OpenDevices;

  const Driver& driver = Driver::started();
  if (ordinal < 0 || ordinal >= std::ssize(driver.devices())) {
    fail(ErrorCode::ProviderFail, "device {} was asked for, but CUDA's are numbered from 0 to {}", ordinal,
         driver.devices().size() - 1);
  }
  const CudaGpuInfo& info = driver.devices()[ordinal];
  if (!info.refusal.empty()) fail(ErrorCode::ProviderFail, "{} is too old: {}", in_quotes(info.name), info.refusal);
  const std::lock_guard lock(open->mutex);
  std::shared_ptr<const CudaDevice>& device = open->devices[ordinal];
  if (!device) device = std::make_shared<const CudaDevice>(driver, static_cast<int>(ordinal));
  return device;
}

// Whether the driver has a device is not known without starting CUDA, after which a forked child could not use it.
bool has_driver() {
  try {
    driver_version();
    return platform::environment_variable("CUDA_VISIBLE_DEVICES") != "-1";
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

ProviderDefinition provider_definition() {
  return {.name = "CUDA",
          .serves = "Tensorrt|NvTensorRTRTX",
          .open =
              [](const ProviderRequest& request) {
                return gpu::make_provider("CUDAExecutionProvider", shared_device(ordinal_for(request)), request);
              },
          .find_device = [](const ProviderRequest& request) { return shared_device(ordinal_for(request)); },
          .is_available = has_driver};
}

std::shared_ptr<const Device> open_device(int64_t ordinal) { return shared_device(ordinal); }

CudaSurvey survey() {
  CudaSurvey found;
  try {
    found.driver_version = driver_version();
    found.devices = Driver::started().devices();
    if (std::ranges::none_of(found.devices, [](const CudaGpuInfo& device) { return device.refusal.empty(); }))
      found.absence = "each of NVIDIA's GPUs is too old";
  } catch (const Error& error) {
    found.absence = error.what();
  }
  return found;
}

}  // namespace loadstone::cuda
