#include "vulkan/driver/instance.h"

#include <algorithm>

#include "base/format.h"
#include "base/platform/dynamic_library.h"
#include "base/platform/files.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "gpu/shaders/interface.h"

namespace loadstone::vulkan {
namespace {

// It is never unloaded, since drivers leave threads and exit handlers behind.
PFN_vkGetInstanceProcAddr open_loader() {
  using platform::System;
  if (platform::this_system() == System::MacOs) fail(ErrorCode::ProviderFail, "macOS has no Vulkan");
  // LOAD_LIBRARY_SEARCH_DEFAULT_DIRS leaves out PATH and the current folder, and works in a packaged app.
  constexpr uint32_t kSafeFolders = 0x1000;
  const std::string name = platform::this_system() == System::Windows ? "vulkan-1.dll" : "libvulkan.so.1";
  const platform::LoadResult loader = platform::load_library(name, {.windows_flags = kSafeFolders});
  void* entry = loader.handle != nullptr ? platform::find_symbol(loader.handle, "vkGetInstanceProcAddr") : nullptr;
  if (entry == nullptr) {
    fail(ErrorCode::ProviderFail, "Vulkan's loader, {}, does not load ({}). {}", name,
         loader.handle != nullptr ? "it lacks vkGetInstanceProcAddr" : printable(loader.error), driver_advice());
  }
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
}

GpuInfo::Kind kind_of(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return GpuInfo::Kind::Discrete;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return GpuInfo::Kind::Integrated;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return GpuInfo::Kind::Virtual;
    default: return GpuInfo::Kind::Software;
  }
}

// Some devices take a mode only for all sizes of float at once. The shaders do without it there.
FloatControls controls_of(const VkPhysicalDeviceFloatControlsProperties& floats) {
  const auto offers = [](VkBool32 mode, VkShaderFloatControlsIndependence independence) {
    return mode != VK_FALSE && independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  };
  return {offers(floats.shaderDenormPreserveFloat32, floats.denormBehaviorIndependence),
          offers(floats.shaderRoundingModeRTEFloat32, floats.roundingModeIndependence)};
}

}  // namespace

std::string driver_advice() {
  if (platform::this_system() == platform::System::Windows) return "Install the driver from the GPU's maker";
  if (contains(lower_case(platform::read_system_file("/proc/sys/kernel/osrelease")), "microsoft"))
    return "Under WSL2, the GPU makers' drivers offer no Vulkan. Run the program on Windows itself";
  std::error_code ignored;
  if (std::filesystem::exists("/.dockerenv", ignored) || std::filesystem::exists("/run/.containerenv", ignored)) {
    return "A container needs the package libvulkan1, and the GPU passed in: for NVIDIA's with "
           "NVIDIA_DRIVER_CAPABILITIES=all, and for others with --device /dev/dri and mesa-vulkan-drivers";
  }
  return "Install the package libvulkan1, with NVIDIA's driver or for other GPUs with mesa-vulkan-drivers";
}

void check(VkResult result, std::string_view doing) {
  if (result >= VK_SUCCESS) return;
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY) {
    fail(ErrorCode::ProviderFail,
         "out of {} memory while {}. Use smaller inputs, close other sessions, or use the CPU.",
         result == VK_ERROR_OUT_OF_HOST_MEMORY ? "host" : "GPU", doing);
  }
  if (result == VK_ERROR_DEVICE_LOST) {
    fail(ErrorCode::ProviderFail, "the GPU was lost while {}, as after a reset of its driver. Make the session anew.",
         doing);
  }
  fail(ErrorCode::ProviderFail, "Vulkan gave error {} while {}.", static_cast<int>(result), doing);
}

Instance::Instance() {
  const PFN_vkGetInstanceProcAddr find = open_loader();
  if (find(nullptr, "vkEnumerateInstanceVersion") == nullptr)
    fail(ErrorCode::ProviderFail, "Vulkan's loader has version 1.0, and 1.1 is needed. Update the GPU's driver");
  const VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Loadstone", .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo settings = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                         .pApplicationInfo = &application};
  const VkResult result =
      reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"))(&settings, nullptr, &handle_);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    fail(ErrorCode::ProviderFail, "Vulkan has no driver. {}", driver_advice());
  check(result, "starting");
#define LOADSTONE_FIND(name) functions_.name = reinterpret_cast<PFN_##name>(find(handle_, #name));
  LOADSTONE_VULKAN_FUNCTIONS(LOADSTONE_FIND)
#undef LOADSTONE_FIND
  static const gpu::ExitWatch watch;
}

Instance::~Instance() {
  if (origin_.may_destroy()) functions_.vkDestroyInstance(handle_, nullptr);
}

std::vector<PhysicalDevice> Instance::devices() const {
  uint32_t count = 0;
  // The loader reports drivers without any device as a failure.
  if (functions_.vkEnumeratePhysicalDevices(handle_, &count, nullptr) < VK_SUCCESS) return {};
  std::vector<VkPhysicalDevice> handles(count);
  if (count > 0) check(functions_.vkEnumeratePhysicalDevices(handle_, &count, handles.data()), "listing the devices");
  std::vector<PhysicalDevice> devices;
  for (uint32_t i = 0; i < count; ++i) devices.push_back(describe(handles[i]));
  return devices;
}

PhysicalDevice Instance::describe(VkPhysicalDevice handle) const {
  VkPhysicalDeviceProperties properties;
  functions_.vkGetPhysicalDeviceProperties(handle, &properties);
  const uint32_t version = properties.apiVersion;
  PhysicalDevice device = {{printable(properties.deviceName), kind_of(properties.deviceType), properties.vendorID,
                            message("{}.{}", VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version))},
                           handle};
  VkPhysicalDeviceMemoryProperties memory;
  functions_.vkGetPhysicalDeviceMemoryProperties(handle, &memory);
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      device.info.memory_bytes = std::max(device.info.memory_bytes, static_cast<int64_t>(heap.size));
  }

  uint32_t count = 0;
  functions_.vkGetPhysicalDeviceQueueFamilyProperties(handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  functions_.vkGetPhysicalDeviceQueueFamilyProperties(handle, &count, families.data());
  while (device.queue_family < count && (families[device.queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0)
    ++device.queue_family;

  // Everything else that the shaders need is what Vulkan promises of every device.
  constexpr uint32_t kBuffersNeeded = gpu::shader::kMostMapInputs + 1;
  const uint32_t buffers = properties.limits.maxPerStageDescriptorStorageBuffers;
  if (version < VK_API_VERSION_1_1) {
    device.info.refusal = message("its driver has Vulkan {}, and 1.1 is needed", device.info.vulkan_version);
  } else if (device.queue_family == count) {
    device.info.refusal = "it has no queue for computing";
  } else if (buffers < kBuffersNeeded) {
    device.info.refusal = message("its shaders can use {} buffers, and {} are needed", buffers, kBuffersNeeded);
  } else {
    VkPhysicalDeviceMaintenance3Properties more = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
    VkPhysicalDeviceFloatControlsProperties floats = {.sType =
                                                          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
    if (has_extension(handle, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) more.pNext = &floats;
    VkPhysicalDeviceProperties2 chain = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &more};
    functions_.vkGetPhysicalDeviceProperties2(handle, &chain);
    const auto limited = [](uint64_t bytes) {
      return static_cast<size_t>(std::min<uint64_t>(bytes, INT32_MAX)) / kBufferAlignment * kBufferAlignment;
    };
    device.largest_allocation = limited(more.maxMemoryAllocationSize);
    device.largest_binding = std::min(limited(properties.limits.maxStorageBufferRange), device.largest_allocation);
    device.float_controls = controls_of(floats);
    if (floats.shaderSignedZeroInfNanPreserveFloat32 == VK_FALSE) {
      device.info.refusal =
          "its driver does not promise to keep infinities and NaN (shaderSignedZeroInfNanPreserveFloat32)";
    } else if (!stores_16_bits(handle)) {
      device.info.refusal = "its shaders cannot store 16 bits (storageBuffer16BitAccess)";
    }
  }
  return device;
}

bool Instance::stores_16_bits(VkPhysicalDevice handle) const {
  VkPhysicalDevice16BitStorageFeatures storage = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDeviceFeatures2 features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &storage};
  functions_.vkGetPhysicalDeviceFeatures2(handle, &features);
  return storage.storageBuffer16BitAccess != VK_FALSE;
}

bool Instance::has_extension(VkPhysicalDevice handle, std::string_view name) const {
  constexpr std::string_view kListing = "listing a device's extensions";
  uint32_t count = 0;
  check(functions_.vkEnumerateDeviceExtensionProperties(handle, nullptr, &count, nullptr), kListing);
  std::vector<VkExtensionProperties> all(count);
  check(functions_.vkEnumerateDeviceExtensionProperties(handle, nullptr, &count, all.data()), kListing);
  return std::ranges::any_of(all, [&](const VkExtensionProperties& one) { return one.extensionName == name; });
}

}  // namespace loadstone::vulkan
