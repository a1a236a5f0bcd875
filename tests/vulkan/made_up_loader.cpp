// Takes the place of Vulkan's loader. It lists made-up devices, which all run on the real loader's first one, and
// makes calls fail when told to.
//
// MADE_UP_REAL_LOADER  The real loader's path.
// MADE_UP_DEVICES      A line for each: name, type, vendor, minor version, buffers per shader, the limits in bytes
//                      of a binding and of an allocation, whether it keeps infinities and denormals, and whether it
//                      stores 16 bits.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace {

struct MadeUpDevice {
  std::string name;
  int type;
  uint32_t vendor, minor_version, buffers, binding_bytes;
  uint64_t allocation_bytes;
  VkBool32 keeps_infinities, keeps_denormals, stores_16_bits;
};

PFN_vkGetInstanceProcAddr real_find = nullptr;
VkInstance real_instance = nullptr;
VkPhysicalDevice real_device = nullptr;
std::vector<MadeUpDevice> devices;

std::string failing_function;
VkResult failure = VK_SUCCESS;
int calls_before_failure = 0;

#define REAL(name) reinterpret_cast<PFN_##name>(real_find(real_instance, #name))

bool fails(const char* function) { return failing_function == function && calls_before_failure-- <= 0; }

const MadeUpDevice& made_up(VkPhysicalDevice handle) { return *reinterpret_cast<const MadeUpDevice*>(handle); }

VkResult list_devices(VkInstance instance, uint32_t* count, VkPhysicalDevice* handles) {
  uint32_t one = 1;
  REAL(vkEnumeratePhysicalDevices)(instance, &one, &real_device);
  *count = static_cast<uint32_t>(devices.size());
  for (size_t i = 0; handles != nullptr && i < devices.size(); ++i)
    handles[i] = reinterpret_cast<VkPhysicalDevice>(&devices[i]);
  return VK_SUCCESS;
}

void describe(VkPhysicalDevice handle, VkPhysicalDeviceProperties* properties) {
  const MadeUpDevice& device = made_up(handle);
  REAL(vkGetPhysicalDeviceProperties)(real_device, properties);
  properties->deviceName[device.name.copy(properties->deviceName, sizeof properties->deviceName - 1)] = '\0';
  properties->deviceType = static_cast<VkPhysicalDeviceType>(device.type);
  properties->vendorID = device.vendor;
  properties->apiVersion = VK_MAKE_API_VERSION(0, 1, device.minor_version, 0);
  properties->limits.maxPerStageDescriptorStorageBuffers = device.buffers;
  properties->limits.maxStorageBufferRange = device.binding_bytes;
}

void describe_more(VkPhysicalDevice handle, VkPhysicalDeviceProperties2* properties) {
  REAL(vkGetPhysicalDeviceProperties2)(real_device, properties);
  auto* more = static_cast<VkPhysicalDeviceMaintenance3Properties*>(properties->pNext);
  more->maxMemoryAllocationSize = made_up(handle).allocation_bytes;
  auto* floats = static_cast<VkPhysicalDeviceFloatControlsProperties*>(more->pNext);
  floats->shaderSignedZeroInfNanPreserveFloat32 = made_up(handle).keeps_infinities;
  floats->shaderDenormPreserveFloat32 = made_up(handle).keeps_denormals;
  floats->denormBehaviorIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
}

void list_features(VkPhysicalDevice handle, VkPhysicalDeviceFeatures2* features) {
  REAL(vkGetPhysicalDeviceFeatures2)(real_device, features);
  static_cast<VkPhysicalDevice16BitStorageFeatures*>(features->pNext)->storageBuffer16BitAccess =
      made_up(handle).stores_16_bits;
}

// The real device keeps infinities without being asked, where others need not. So a shader that does not ask is
// refused.
bool asks_to_keep_infinities(const VkShaderModuleCreateInfo& module) {
  constexpr uint32_t kHeaderWords = 5, kOpExecutionMode = 16, kSignedZeroInfNanPreserve = 4461;
  const std::span words(module.pCode, module.codeSize / sizeof(uint32_t));
  for (size_t i = kHeaderWords; i < words.size(); i += words[i] >> 16) {
    if ((words[i] & 0xFFFF) == kOpExecutionMode && words[i + 2] == kSignedZeroInfNanPreserve) return true;
  }
  return false;
}

PFN_vkVoidFunction replacement_of(const std::string& name) {
#define REPLACE(function, ...) \
  if (name == #function) return reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##function>(__VA_ARGS__))
#define ON_REAL_DEVICE(function) \
  REPLACE(function, [](VkPhysicalDevice, auto... rest) { return REAL(function)(real_device, rest...); })
#define MAY_FAIL(function) \
  REPLACE(function, [](auto... all) { return fails(#function) ? failure : REAL(function)(all...); })
  REPLACE(vkEnumeratePhysicalDevices, list_devices);
  REPLACE(vkGetPhysicalDeviceProperties, describe);
  REPLACE(vkGetPhysicalDeviceProperties2, describe_more);
  ON_REAL_DEVICE(vkGetPhysicalDeviceMemoryProperties);
  ON_REAL_DEVICE(vkGetPhysicalDeviceQueueFamilyProperties);
  ON_REAL_DEVICE(vkEnumerateDeviceExtensionProperties);
  ON_REAL_DEVICE(vkCreateDevice);
  REPLACE(vkGetPhysicalDeviceFeatures2, list_features);
  REPLACE(vkCreateShaderModule, [](VkDevice device, const VkShaderModuleCreateInfo* module, auto... rest) {
    return asks_to_keep_infinities(*module) ? REAL(vkCreateShaderModule)(device, module, rest...) : VK_ERROR_UNKNOWN;
  });
  MAY_FAIL(vkAllocateMemory);
  MAY_FAIL(vkCreateComputePipelines);
  MAY_FAIL(vkAllocateDescriptorSets);
  MAY_FAIL(vkBeginCommandBuffer);
  MAY_FAIL(vkQueueSubmit);
  REPLACE(vkWaitForFences, [](auto... all) {
    const VkResult result = REAL(vkWaitForFences)(all...);
    return fails("vkWaitForFences") ? failure : result;
  });
  REPLACE(vkCmdPipelineBarrier, [](auto... all) {
    if (!fails("vkCmdPipelineBarrier")) REAL(vkCmdPipelineBarrier)(all...);
  });
  return nullptr;
}

void start() {
  void* loader = dlopen(std::getenv("MADE_UP_REAL_LOADER"), RTLD_NOW);
  real_find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
  std::istringstream lines(std::getenv("MADE_UP_DEVICES"));
  for (MadeUpDevice device; lines >> device.name >> device.type >> device.vendor >> device.minor_version >>
                            device.buffers >> device.binding_bytes >> device.allocation_bytes >>
                            device.keeps_infinities >> device.keeps_denormals >> device.stores_16_bits;)
    devices.push_back(device);
}

}  // namespace

extern "C" {

// After `after` more calls, each call of `function` gives `result`, or if it gives nothing does nothing.
[[gnu::visibility("default")]] void make_fail(const char* function, int result, int after) {
  failing_function = function;
  failure = static_cast<VkResult>(result);
  calls_before_failure = after;
}

// NOLINTNEXTLINE(readability-identifier-naming): Vulkan requires this name.
[[gnu::visibility("default")]] PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  if (real_find == nullptr) start();
  if (instance != nullptr) real_instance = instance;
  const PFN_vkVoidFunction replacement = replacement_of(name);
  return replacement != nullptr ? replacement : real_find(instance, name);
}
}
