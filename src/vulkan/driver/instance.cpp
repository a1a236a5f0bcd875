#include "vulkan/driver/instance.h"

#include "base/format.h"
#include "base/platform/dynamic_library.h"
#include "base/platform/files.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace loadstone::vulkan {
namespace {

// It is never unloaded, since drivers leave threads and exit handlers behind.
PFN_vkGetInstanceProcAddr open_loader() {
  using platform::System;
  if (platform::this_system() == System::MacOs) fail(ErrorCode::ProviderFail, "macOS has no Vulkan");
  const std::string name = platform::this_system() == System::Windows ? "vulkan-1.dll" : "libvulkan.so.1";
  const platform::LoadResult loader = platform::load_driver_library(name);
  void* entry = loader.handle != nullptr ? platform::find_symbol(loader.handle, "vkGetInstanceProcAddr") : nullptr;
  if (entry == nullptr) {
    fail(ErrorCode::ProviderFail, "Vulkan's loader, {}, does not load ({}). {}", name,
         loader.handle != nullptr ? "it lacks vkGetInstanceProcAddr" : printable(loader.error), driver_advice());
  }
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
}

}  // namespace

std::string driver_advice() {
  if (platform::this_system() == platform::System::Windows) return "Install the driver from the GPU's maker";
  if (contains(lower_case(platform::read_system_file("/proc/sys/kernel/osrelease")), "microsoft"))
    return "Under WSL2, the GPU makers' drivers offer no Vulkan. Run the program on Windows itself";
  std::error_code ignored;
  if (std::filesystem::exists("/.dockerenv", ignored) || std::filesystem::exists("/run/.containerenv", ignored)) {
    return "A container needs the package libvulkan1, and the GPU passed in: for NVIDIA's with "
           "NVIDIA_DRIVER_CAPABILITIES=all and the packages libegl1 and libxext6, and for others with --device "
           "/dev/dri and mesa-vulkan-drivers";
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

std::vector<VkPhysicalDevice> Instance::devices() const {
  uint32_t count = 0;
  // The loader reports drivers without any device as a failure.
  if (functions_.vkEnumeratePhysicalDevices(handle_, &count, nullptr) < VK_SUCCESS) return {};
  std::vector<VkPhysicalDevice> handles(count);
  if (count > 0) check(functions_.vkEnumeratePhysicalDevices(handle_, &count, handles.data()), "listing the devices");
  handles.resize(count);
  return handles;
}

}  // namespace loadstone::vulkan
