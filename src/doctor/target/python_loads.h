// Which of an environment's libraries Python loads.
#pragma once

#include "doctor/target/application.h"

namespace loadstone::doctor {

struct PythonLoad {
  std::string file;
  bool optional = false;
  bool may_prepare_search = false;  // As in a Scenario.
};

// Takes the target's libraries for this system. ONNX Runtime's extension comes first.
std::vector<PythonLoad> python_loads(const Disk& disk, const Application& application,
                                     const std::vector<std::string>& libraries);

// An extension of PyTorch counts on `import torch` to have loaded the libraries in this folder. Empty for any other.
std::string torch_folder_for(const Disk& disk, const Application& application, const std::string& library);

}  // namespace loadstone::doctor
