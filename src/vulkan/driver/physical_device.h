// What a device offers, and what Loadstone asks of it.
#pragma once

#include <array>

#include "loadstone/gpu.h"
#include "vulkan/driver/float_controls.h"
#include "vulkan/driver/instance.h"

namespace loadstone::vulkan {

// Of a cooperative matrix product.
struct MatrixShape {
  int32_t rows = 16;
  int32_t columns = 16;
  int32_t depth_bytes = 32;
};

struct PhysicalDevice {
  GpuInfo info;
  VkPhysicalDevice handle = nullptr;
  uint32_t queue_family = 0;
  size_t largest_binding = 0;  // In bytes, and small enough for a shader to index with 32 bits.
  size_t largest_allocation = 0;
  FloatControls float_controls;
  gpu::Capabilities capabilities{};
  uint32_t subgroup_size = 1;
  bool must_ask_for_size = false;  // Otherwise it is the device's usual one.
  MatrixShape half_matrices, byte_matrices;
  bool has_budget = false;
  std::string cache_name;  // The same for devices and drivers that can share compiled shaders.
  // Each is all zeros where the driver does not know it.
  std::array<uint8_t, VK_UUID_SIZE> uuid{};
  std::array<uint8_t, VK_LUID_SIZE> luid{};
};

// In Vulkan's order. A GPU that several drivers list comes once, by the one that offers most.
std::vector<PhysicalDevice> list_devices(const Instance& instance);

// The features that the shaders can use, in the chain that both asking for and enabling them take.
class FeatureChain {
 public:
  // With the extensions that these paths need. None of their features is set.
  explicit FeatureChain(gpu::Paths paths);
  FeatureChain(const FeatureChain&) = delete;
  FeatureChain& operator=(const FeatureChain&) = delete;

  // Sets those that the device's paths need.
  void enable_for(const PhysicalDevice& device);

  std::vector<const char*> extensions = {VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME};
  VkPhysicalDeviceFeatures2 head = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDevice16BitStorageFeatures storage = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceShaderFloat16Int8Features types = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceVulkanMemoryModelFeatures memory_model = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES};
};

}  // namespace loadstone::vulkan
