// Which builds of ONNX Runtime run models on something other than the CPU. Names are such as "CUDA".
#pragma once

#include <string>
#include <vector>

#include "doctor/target/python_environment.h"

namespace loadstone::doctor {

// Empty for a build for the CPU, and for Loadstone.
std::string gpu_of_library(const Disk& disk, const std::string& file);

// `package` is the folder onnxruntime, which the distributions share.
std::vector<std::string> gpus_of_package(const Disk& disk, const std::string& package,
                                         const std::vector<Distribution>& distributions);

}  // namespace loadstone::doctor
