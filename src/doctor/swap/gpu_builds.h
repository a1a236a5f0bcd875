// Detects the builds of ONNX Runtime that run models on an accelerator. The results are names such as "CUDA".
#pragma once

#include <string>
#include <vector>

#include "doctor/target/python_environment.h"

namespace loadstone::doctor {

// Returns an empty string for a build for the CPU, and for Loadstone.
std::string gpu_of_library(const Disk& disk, const std::string& file);

// `package` is the folder onnxruntime, which the distributions share.
std::vector<std::string> gpus_of_package(const Disk& disk, const std::string& package,
                                         const std::vector<Distribution>& distributions);

}  // namespace loadstone::doctor
