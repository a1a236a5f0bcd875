#include "vulkan/driver/physical_device.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/format.h"
#include "base/utf8.h"
#include "gpu/shaders/interface.h"

namespace loadstone::vulkan {
namespace {

constexpr gpu::Paths kHalfMatrices = gpu::kHalfProducts | gpu::kHalfCodeProducts | gpu::kHalfAttention;
constexpr gpu::Paths kMatrices = kHalfMatrices | gpu::kByteProducts;

template <class Head, class Link>
void link(Head& head, Link& added) {
  added.pNext = std::exchange(head.pNext, &added);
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

// Asks a driver about one of its devices.
class Inquiry {
 public:
  Inquiry(const Functions& vk, VkPhysicalDevice handle) : vk_(vk), handle_(handle) {
    vk_.vkGetPhysicalDeviceProperties(handle, &properties_);
  }

  PhysicalDevice describe() {
    const uint32_t version = properties_.apiVersion;
    PhysicalDevice device = {{printable(properties_.deviceName), kind_of(properties_.deviceType), properties_.vendorID,
                              message("{}.{}", VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version))},
                             handle_};
    if (version < VK_API_VERSION_1_1) {
      device.info.refusal = message("its driver has Vulkan {}, and 1.1 is needed", device.info.vulkan_version);
      return device;
    }
    list_extensions();
    device.info.memory_bytes = local_memory();
    device.has_budget = has(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
    device.cache_name = message("{:04x}-{:04x}-", properties_.vendorID, properties_.deviceID);
    for (const uint8_t byte : properties_.pipelineCacheUUID) device.cache_name += message("{:02x}", byte);
    const bool keeps_infinities = read_properties(device);
    const bool stores_16_bits = read_features(device);
    const bool has_queue = choose_queue(device);

    // Everything else that the plain shaders need is what Vulkan promises of every device.
    const uint32_t buffers = properties_.limits.maxPerStageDescriptorStorageBuffers;
    if (!has_queue) {
      device.info.refusal = "it has no queue for computing";
    } else if (buffers < gpu::shader::kMostBuffers) {
      device.info.refusal =
          message("its shaders can use {} buffers, and {} are needed", buffers, gpu::shader::kMostBuffers);
    } else if (!keeps_infinities) {
      device.info.refusal =
          "its driver does not promise to keep infinities and NaN (shaderSignedZeroInfNanPreserveFloat32)";
    } else if (!stores_16_bits) {
      device.info.refusal = "its shaders cannot store 16 bits (storageBuffer16BitAccess)";
    }
    return device;
  }

 private:
  bool has(const char* extension) const { return extensions_.contains(extension); }

  void list_extensions() {
    constexpr std::string_view kListing = "listing a device's extensions";
    uint32_t count = 0;
    check(vk_.vkEnumerateDeviceExtensionProperties(handle_, nullptr, &count, nullptr), kListing);
    std::vector<VkExtensionProperties> all(count);
    check(vk_.vkEnumerateDeviceExtensionProperties(handle_, nullptr, &count, all.data()), kListing);
    for (const VkExtensionProperties& one : all) extensions_.insert(one.extensionName);
  }

  int64_t local_memory() const {
    VkPhysicalDeviceMemoryProperties2 memory = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
    vk_.vkGetPhysicalDeviceMemoryProperties2(handle_, &memory);
    VkDeviceSize largest = 0;
    for (const VkMemoryHeap& heap :
         std::span(memory.memoryProperties.memoryHeaps, memory.memoryProperties.memoryHeapCount)) {
      if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) largest = std::max(largest, heap.size);
    }
    return static_cast<int64_t>(largest);
  }

  // A queue without graphics does not hold the desktop up.
  bool choose_queue(PhysicalDevice& device) const {
    uint32_t count = 0;
    vk_.vkGetPhysicalDeviceQueueFamilyProperties(handle_, &count, nullptr);
    std::vector<VkQueueFamilyProperties> families(count);
    vk_.vkGetPhysicalDeviceQueueFamilyProperties(handle_, &count, families.data());
    for (const VkQueueFlags examined :
         std::array<VkQueueFlags, 2>{VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT, VK_QUEUE_COMPUTE_BIT}) {
      for (device.queue_family = 0; device.queue_family < count; ++device.queue_family) {
        if ((families[device.queue_family].queueFlags & examined) == VK_QUEUE_COMPUTE_BIT) return true;
      }
    }
    return false;
  }

  // Returns whether it keeps infinities.
  bool read_properties(PhysicalDevice& device) const {
    VkPhysicalDeviceProperties2 head = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    VkPhysicalDeviceMaintenance3Properties more = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
    VkPhysicalDeviceIDProperties identity = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    VkPhysicalDeviceSubgroupProperties subgroups = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceFloatControlsProperties floats = {.sType =
                                                          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
    VkPhysicalDeviceSubgroupSizeControlProperties sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
    VkPhysicalDeviceShaderCoreProperties2AMD amd = {.sType =
                                                        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
    link(head, more);
    link(head, identity);
    link(head, subgroups);
    if (has(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) link(head, floats);
    if (has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) link(head, sizes);
    if (has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) link(head, nvidia);
    if (has(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) link(head, amd);
    vk_.vkGetPhysicalDeviceProperties2(handle_, &head);

    const auto limited = [](uint64_t bytes) {
      return static_cast<size_t>(std::min<uint64_t>(bytes, INT32_MAX)) / kBufferAlignment * kBufferAlignment;
    };
    device.largest_allocation = limited(more.maxMemoryAllocationSize);
    device.largest_binding = std::min(limited(properties_.limits.maxStorageBufferRange), device.largest_allocation);
    device.float_controls = controls_of(floats);
    std::ranges::copy(identity.deviceUUID, device.uuid.begin());
    if (identity.deviceLUIDValid != VK_FALSE) std::ranges::copy(identity.deviceLUID, device.luid.begin());

    // Only two makers count their cores. The guesses are for an Arc A750, and for a laptop's graphics.
    const uint32_t guess = device.info.kind == GpuInfo::Kind::Discrete ? 28 : 6;
    const uint32_t cores = std::max(nvidia.shaderSMCount, amd.activeComputeUnitCount);
    device.capabilities = {gpu::kHalfUnpacking, cores > 0 ? cores : guess,
                           properties_.limits.maxComputeSharedMemorySize};

    // The shaders' tiles are laid out for 32, which AMD's later GPUs also run best.
    device.must_ask_for_size = (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                               subgroups.subgroupSize > 32 && sizes.minSubgroupSize <= 32 &&
                               sizes.maxComputeWorkgroupSubgroups >= gpu::shader::kThreads / 32;
    device.subgroup_size = device.must_ask_for_size ? 32 : subgroups.subgroupSize;
    if ((subgroups.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0 &&
        (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 && device.subgroup_size >= 8 &&
        device.subgroup_size <= 64)
      device.capabilities.paths |= gpu::kSubgroups;
    return floats.shaderSignedZeroInfNanPreserveFloat32 != VK_FALSE;
  }

  // Returns whether it stores 16 bits.
  bool read_features(PhysicalDevice& device) const {
    gpu::Paths offered = 0;
    for (const gpu::Paths paths : std::array<gpu::Paths, 3>{gpu::kSubgroups, gpu::kByteDots, kMatrices}) {
      if (std::ranges::all_of(FeatureChain(paths).extensions, [&](const char* name) { return has(name); }))
        offered |= paths;
    }
    FeatureChain features(offered);
    vk_.vkGetPhysicalDeviceFeatures2(handle_, &features.head);
    gpu::Paths& paths = device.capabilities.paths;
    if (features.subgroups.subgroupSizeControl == VK_FALSE || features.subgroups.computeFullSubgroups == VK_FALSE)
      paths &= ~gpu::kSubgroups;
    if (features.dots.shaderIntegerDotProduct != VK_FALSE) paths |= gpu::kByteDots;
    if ((paths & gpu::kSubgroups) != 0 && features.matrices.cooperativeMatrix != VK_FALSE &&
        features.memory_model.vulkanMemoryModel != VK_FALSE && device.capabilities.shared_bytes >= 32 << 10) {
      if (features.types.shaderFloat16 != VK_FALSE &&
          find_shape(VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR, 2, device.half_matrices))
        paths |= kHalfMatrices;
      if (features.types.shaderInt8 != VK_FALSE && (paths & gpu::kByteDots) != 0 &&
          find_shape(VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR, 1, device.byte_matrices))
        paths |= gpu::kByteProducts;
    }
    return features.storage.storageBuffer16BitAccess != VK_FALSE;
  }

  // The largest that divides the shaders' tiles.
  bool find_shape(VkComponentTypeKHR factors, VkComponentTypeKHR sums, uint32_t bytes, MatrixShape& shape) const {
    const auto list = vk_.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR;
    uint32_t count = 0;
    if (list == nullptr || list(handle_, &count, nullptr) != VK_SUCCESS) return false;
    std::vector<VkCooperativeMatrixPropertiesKHR> all(count,
                                                      {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
    if (list(handle_, &count, all.data()) != VK_SUCCESS) return false;
    const auto fits = [](uint32_t size, uint32_t most) {
      return std::has_single_bit(size) && size >= 8 && size <= most;
    };
    uint32_t largest = 0;
    for (const VkCooperativeMatrixPropertiesKHR& one : all) {
      if (one.AType != factors || one.BType != factors || one.CType != sums || one.ResultType != sums ||
          one.saturatingAccumulation != VK_FALSE || one.scope != VK_SCOPE_SUBGROUP_KHR || !fits(one.MSize, 16) ||
          !fits(one.NSize, 16) || !fits(one.KSize, 32 / bytes) || one.MSize * one.NSize * one.KSize <= largest)
        continue;
      largest = one.MSize * one.NSize * one.KSize;
      shape = {static_cast<int32_t>(one.MSize), static_cast<int32_t>(one.NSize),
               static_cast<int32_t>(one.KSize * bytes)};
    }
    return largest > 0;
  }

  const Functions& vk_;
  VkPhysicalDevice handle_;
  VkPhysicalDeviceProperties properties_{};
  std::set<std::string, std::less<>> extensions_;
};

bool is_same_gpu(const PhysicalDevice& a, const PhysicalDevice& b) {
  const auto is_shared = [](const auto& one, const auto& other) {
    return one == other && one != std::decay_t<decltype(one)>{};
  };
  // Some drivers give all their GPUs of one model the same UUID, and one driver lists no GPU twice.
  return a.cache_name != b.cache_name && a.info.kind != GpuInfo::Kind::Software &&
         (is_shared(a.uuid, b.uuid) || is_shared(a.luid, b.luid));
}

}  // namespace

std::vector<PhysicalDevice> list_devices(const Instance& instance) {
  const auto worth = [](const PhysicalDevice& device) {
    return std::pair(device.info.refusal.empty(), std::popcount(device.capabilities.paths));
  };
  std::vector<PhysicalDevice> devices;
  for (VkPhysicalDevice handle : instance.devices()) {
    PhysicalDevice device = Inquiry(instance.functions(), handle).describe();
    const auto twin =
        std::ranges::find_if(devices, [&](const PhysicalDevice& other) { return is_same_gpu(device, other); });
    if (twin == devices.end()) {
      devices.push_back(std::move(device));
    } else if (worth(device) > worth(*twin)) {
      *twin = std::move(device);
    }
  }
  return devices;
}

FeatureChain::FeatureChain(gpu::Paths paths) {
  const auto add = [&](gpu::Paths users, const char* extension, auto& features) {
    if ((paths & users) == 0) return;
    extensions.push_back(extension);
    link(head, features);
  };
  link(head, storage);
  add(gpu::kSubgroups, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, subgroups);
  add(gpu::kByteDots, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dots);
  add(kMatrices, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, matrices);
  add(kMatrices, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, types);
  add(kMatrices, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME, memory_model);
}

void FeatureChain::enable_for(const PhysicalDevice& device) {
  if (device.has_budget) extensions.push_back(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  // Every device has this. The shaders check their own indices, so it is a second guard.
  head.features.robustBufferAccess = VK_TRUE;
  storage.storageBuffer16BitAccess = subgroups.subgroupSizeControl = subgroups.computeFullSubgroups = VK_TRUE;
  dots.shaderIntegerDotProduct = matrices.cooperativeMatrix = memory_model.vulkanMemoryModel = VK_TRUE;
  types.shaderFloat16 = (device.capabilities.paths & kHalfMatrices) != 0 ? VK_TRUE : VK_FALSE;
  types.shaderInt8 = (device.capabilities.paths & gpu::kByteProducts) != 0 ? VK_TRUE : VK_FALSE;
}

}  // namespace loadstone::vulkan
