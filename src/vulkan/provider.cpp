#include "vulkan/provider.h"

#include <bit>

#include "base/platform/process.h"
#include "base/strings.h"
#include "gpu/provider.h"
#include "vulkan/device.h"

namespace loadstone::vulkan {
namespace {

std::vector<GpuInfo> infos_of(const std::vector<PhysicalDevice>& devices) {
  std::vector<GpuInfo> infos;
  infos.reserve(devices.size());
  for (const PhysicalDevice& device : devices)
    infos.emplace_back(device.info).luid = std::bit_cast<uint64_t>(device.luid);
  return infos;
}

// What is open in this process. It holds nothing open itself, and is never destroyed.
struct OpenDevices {
  std::mutex mutex;
  std::weak_ptr<const Instance> instance;
  std::map<VkPhysicalDevice, std::weak_ptr<const VulkanDevice>> devices;
  // As last listed. Starting the drivers takes many milliseconds, too long to repeat for each value that a program
  // makes.
  std::optional<std::vector<GpuInfo>> known;

  static OpenDevices& of_process() {
    static auto* const open = new OpenDevices;
    return *open;
  }

  std::shared_ptr<const Instance> share_instance() {
    std::shared_ptr<const Instance> shared = instance.lock();
    if (shared && shared->origin().is_this_process()) return shared;
    devices.clear();
    known.emplace();
    instance = shared = std::make_shared<const Instance>();
    known = infos_of(list_devices(*shared));
    return shared;
  }
};

DeviceRequest device_request_of(const ProviderRequest& request) {
  DeviceRequest wanted = {request.device_id, matches(request.name, "CUDA|Tensorrt|NvTensorRTRTX"),
                          request.device_name.value_or(platform::environment_variable("LOADSTONE_VULKAN_DEVICE"))};
  if (request.name != "Dml") return wanted;
  const auto option = [&](const std::string& key) {
    return request.options.contains(key) ? request.options.at(key) : "";
  };
  if (option("device_filter") == "npu")
    fail(ErrorCode::ProviderFail, "only an NPU was asked for, which needs its maker's plug-in");
  wanted.power = option("performance_preference") == "minimum_power"      ? DeviceRequest::Power::Low
                 : option("performance_preference") == "high_performance" ? DeviceRequest::Power::High
                                                                          : DeviceRequest::Power::Any;
  if (platform::this_system() == platform::System::Windows) wanted.dxgi_adapters = platform::list_adapters();
  return wanted;
}

bool has_choice(std::span<const GpuInfo> devices, const ProviderRequest& request) {
  try {
    choose_device(devices, device_request_of(request), "");
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::shared_ptr<const VulkanDevice> open_device(const ProviderRequest& request) {
  OpenDevices& open = OpenDevices::of_process();
  const std::lock_guard lock(open.mutex);
  const std::shared_ptr<const Instance> instance = open.share_instance();
  const std::vector<PhysicalDevice> listed = list_devices(*instance);
  const PhysicalDevice& chosen = listed[choose_device(infos_of(listed), device_request_of(request), driver_advice())];
  std::shared_ptr<const VulkanDevice> device = open.devices[chosen.handle].lock();
  if (!device || !device->is_usable())
    open.devices[chosen.handle] = device = std::make_shared<const VulkanDevice>(instance, chosen);
  return device;
}

std::shared_ptr<const Device> find_device(const ProviderRequest& request) {
  {
    OpenDevices& open = OpenDevices::of_process();
    const std::lock_guard lock(open.mutex);
    if (open.known && !has_choice(*open.known, request)) return nullptr;
  }
  return open_device(request);
}

}  // namespace

ProviderDefinition provider_definition() {
  return {.name = "Vulkan",
          .serves = "CUDA|Tensorrt|NvTensorRTRTX|Dml",
          .open =
              [](const ProviderRequest& request) {
                return gpu::make_provider("VulkanExecutionProvider", open_device(request), request);
              },
          .find_device = find_device,
          .is_available = [] { return has_choice(survey().devices, {}); },
          .is_named = [](const ProviderRequest& request) { return !device_request_of(request).name.empty(); }};
}

GpuSurvey survey() {
  GpuSurvey found;
  try {
    OpenDevices& open = OpenDevices::of_process();
    const std::lock_guard lock(open.mutex);
    found.devices = infos_of(list_devices(*open.share_instance()));
    choose_device(found.devices, {}, driver_advice());
  } catch (const Error& error) {
    found.absence = error.what();
  }
  return found;
}

}  // namespace loadstone::vulkan
