// Takes the place of Vulkan's loader. It lists made-up devices, which all run on the real loader's first one, and
// makes calls fail when told to.
//
// MADE_UP_REAL_LOADER  The real loader's path.
// MADE_UP_DEVICES      A line for each: name, type, vendor, minor version, buffers per shader, the limits in bytes
//                      of a binding and of an allocation, whether it keeps infinities and denormals, whether it stores
//                      16 bits, whether it has the real one's optional extensions, its UUID's first byte, its
//                      driver's number, and the budget of a further, first heap, or 0 for no such heap.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace {

struct MadeUpDevice {
  std::string name;
  int type;
  uint32_t vendor, minor_version, buffers, binding_bytes;
  uint64_t allocation_bytes;
  VkBool32 keeps_infinities, keeps_denormals, stores_16_bits, has_extensions;
  uint32_t uuid, driver;
  uint64_t budget;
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

// Adds a line to the file MADE_UP_LOG, if that is set.
void note(const char* what, uint64_t number) {
  if (const char* path = std::getenv("MADE_UP_LOG"))
    std::ofstream(path, std::ios::app) << what << ' ' << number << '\n';
}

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
  properties->deviceID = device.driver;
  properties->apiVersion = VK_MAKE_API_VERSION(0, 1, device.minor_version, 0);
  properties->limits.maxPerStageDescriptorStorageBuffers = device.buffers;
  properties->limits.maxStorageBufferRange = device.binding_bytes;
}

// Null if the chain has none.
template <class Link>
Link* in_chain(void* head, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(head);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Link*>(link);
}

void describe_more(VkPhysicalDevice handle, VkPhysicalDeviceProperties2* properties) {
  REAL(vkGetPhysicalDeviceProperties2)(real_device, properties);
  in_chain<VkPhysicalDeviceMaintenance3Properties>(properties,
                                                   VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)
      ->maxMemoryAllocationSize = made_up(handle).allocation_bytes;
  auto* identity = in_chain<VkPhysicalDeviceIDProperties>(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES);
  std::ranges::fill(identity->deviceUUID, static_cast<uint8_t>(made_up(handle).uuid));
  auto* floats = in_chain<VkPhysicalDeviceFloatControlsProperties>(
      properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
  floats->shaderSignedZeroInfNanPreserveFloat32 = made_up(handle).keeps_infinities;
  floats->shaderDenormPreserveFloat32 = made_up(handle).keeps_denormals;
  floats->denormBehaviorIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
}

void list_features(VkPhysicalDevice handle, VkPhysicalDeviceFeatures2* features) {
  REAL(vkGetPhysicalDeviceFeatures2)(real_device, features);
  in_chain<VkPhysicalDevice16BitStorageFeatures>(features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES)
      ->storageBuffer16BitAccess = made_up(handle).stores_16_bits;
}

VkResult list_extensions(VkPhysicalDevice handle, const char* layer, uint32_t* count,
                         VkExtensionProperties* extensions) {
  if (made_up(handle).has_extensions != VK_FALSE && made_up(handle).budget == 0)
    return REAL(vkEnumerateDeviceExtensionProperties)(real_device, layer, count, extensions);
  const std::array<VkExtensionProperties, 2> few = {
      {{VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME}, {VK_EXT_MEMORY_BUDGET_EXTENSION_NAME}}};
  *count = made_up(handle).budget > 0 ? 2 : 1;
  if (extensions != nullptr) std::copy_n(few.begin(), *count, extensions);
  return VK_SUCCESS;
}

// The made-up heap has the type 0, and the real one, which then seems to be the host's, the type 1.
void describe_memory(VkPhysicalDevice handle, VkPhysicalDeviceMemoryProperties2* properties) {
  VkPhysicalDeviceMemoryProperties& memory = properties->memoryProperties;
  REAL(vkGetPhysicalDeviceMemoryProperties)(real_device, &memory);
  if (made_up(handle).budget == 0) return;
  memory.memoryHeapCount = memory.memoryTypeCount = 2;
  memory.memoryHeaps[1] = {memory.memoryHeaps[0].size};
  memory.memoryTypes[1] = {memory.memoryTypes[0].propertyFlags & ~VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 1};
  memory.memoryTypes[0].propertyFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  if (auto* budget = static_cast<VkPhysicalDeviceMemoryBudgetPropertiesEXT*>(properties->pNext)) {
    budget->heapBudget[0] = made_up(handle).budget;
    budget->heapBudget[1] = memory.memoryHeaps[1].size;
  }
}

// The real family comes second, without its graphics.
void list_queues(VkPhysicalDevice /*handle*/, uint32_t* count, VkQueueFamilyProperties* families) {
  *count = 2;
  if (families == nullptr) return;
  families[0] = {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, 1};
  families[1] = {VK_QUEUE_COMPUTE_BIT, 1};
}

VkResult open_device(VkPhysicalDevice handle, const VkDeviceCreateInfo* given, const VkAllocationCallbacks* allocator,
                     VkDevice* device) {
  note("queue family", given->pQueueCreateInfos->queueFamilyIndex);
  VkDeviceCreateInfo settings = *given;
  VkDeviceQueueCreateInfo queue = *given->pQueueCreateInfos;
  queue.queueFamilyIndex = 0;
  settings.pQueueCreateInfos = &queue;
  if (made_up(handle).budget > 0) --settings.enabledExtensionCount;
  return REAL(vkCreateDevice)(real_device, &settings, allocator, device);
}

// The capabilities come first.
void note_capabilities(const VkShaderModuleCreateInfo& module) {
  constexpr uint32_t kCapability = 2 << 16 | 17;
  for (const uint32_t* word = module.pCode + 5; *word == kCapability; word += 2) note("capability", word[1]);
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
#define MAY_FAIL(function) \
  REPLACE(function, [](auto... all) { return fails(#function) ? failure : REAL(function)(all...); })
  REPLACE(vkEnumeratePhysicalDevices, list_devices);
  REPLACE(vkGetPhysicalDeviceProperties, describe);
  REPLACE(vkGetPhysicalDeviceProperties2, describe_more);
  REPLACE(vkGetPhysicalDeviceMemoryProperties2, describe_memory);
  REPLACE(vkGetPhysicalDeviceQueueFamilyProperties, list_queues);
  REPLACE(vkEnumerateDeviceExtensionProperties, list_extensions);
  REPLACE(vkCreateDevice, open_device);
  REPLACE(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR, [](VkPhysicalDevice, auto... rest) {
    return REAL(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)(real_device, rest...);
  });
  REPLACE(vkGetDeviceQueue,
          [](VkDevice device, uint32_t, auto... rest) { REAL(vkGetDeviceQueue)(device, 0, rest...); });
  REPLACE(vkCreateCommandPool, [](VkDevice device, const VkCommandPoolCreateInfo* given, auto... rest) {
    VkCommandPoolCreateInfo settings = *given;
    settings.queueFamilyIndex = 0;
    return REAL(vkCreateCommandPool)(device, &settings, rest...);
  });
  REPLACE(vkGetBufferMemoryRequirements, [](VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
    REAL(vkGetBufferMemoryRequirements)(device, buffer, needs);
    needs->memoryTypeBits = 3;
  });
  REPLACE(vkAllocateMemory, [](VkDevice device, const VkMemoryAllocateInfo* given, auto... rest) {
    if (fails("vkAllocateMemory")) return failure;
    VkMemoryAllocateInfo settings = *given;
    note(std::exchange(settings.memoryTypeIndex, 0) == 0 ? "first heap" : "second heap", settings.allocationSize);
    return REAL(vkAllocateMemory)(device, &settings, rest...);
  });
  REPLACE(vkCreatePipelineCache, [](VkDevice device, const VkPipelineCacheCreateInfo* settings, auto... rest) {
    note("cached bytes", settings->initialDataSize);
    return REAL(vkCreatePipelineCache)(device, settings, rest...);
  });
  REPLACE(vkGetPhysicalDeviceFeatures2, list_features);
  REPLACE(vkCreateShaderModule, [](VkDevice device, const VkShaderModuleCreateInfo* module, auto... rest) {
    note_capabilities(*module);
    return asks_to_keep_infinities(*module) ? REAL(vkCreateShaderModule)(device, module, rest...) : VK_ERROR_UNKNOWN;
  });
  REPLACE(vkCreateComputePipelines, [](VkDevice device, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo* settings, auto... rest) {
    if (fails("vkCreateComputePipelines") || (settings->stage.flags != 0 && fails("subgroups"))) return failure;
    return REAL(vkCreateComputePipelines)(device, cache, count, settings, rest...);
  });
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
                            device.keeps_infinities >> device.keeps_denormals >> device.stores_16_bits >>
                            device.has_extensions >> device.uuid >> device.driver >> device.budget;)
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
