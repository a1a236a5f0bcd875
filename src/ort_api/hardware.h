#pragma once

#include <string>
#include <vector>

#include "ort_api/key_values.h"

namespace loadstone::ort_api {

// OrtHardwareDevice.
struct HardwareDevice {
  HardwareType type = HardwareType::Cpu;
  uint32_t vendor_id = 0;
  uint32_t device_id = 0;
  std::string vendor;
  KeyValuePairs metadata;
};

// These are never destroyed.
const HardwareDevice& cpu_hardware();
// CUDA's usable GPUs, each with its ordinal for an id. The first call starts CUDA.
const std::vector<const HardwareDevice*>& cuda_hardware();
// The CPU, and what the system lists, with the metadata that plug-ins know from ONNX Runtime. If that has none of
// NVIDIA's GPUs, as under WSL2, CUDA's follow.
const std::vector<const HardwareDevice*>& all_hardware();

}  // namespace loadstone::ort_api
