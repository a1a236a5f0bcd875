#pragma once

#include "doctor/rules/evidence.h"

namespace loadstone::doctor {

// Something that ONNX Runtime needs, or ONNX Runtime itself, as found on the machine.
struct Installation {
  std::string product;
  std::string version;  // May be empty.
  std::string folder;   // Empty if it is not installed.
  std::string remark;   // What it fits.
};

// The Visual C++ runtime, the GPU's driver, each CUDA, cuDNN and TensorRT, and each ONNX Runtime.
std::vector<Installation> survey_machine(const Evidence& evidence);

}  // namespace loadstone::doctor
