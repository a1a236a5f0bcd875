// The packages of a Python environment that depend on ONNX Runtime.
#pragma once

#include <string>
#include <vector>

#include "doctor/target/python_environment.h"

namespace loadstone::doctor {

struct PythonClient {
  std::string name;
  std::vector<std::string> modules;
  std::vector<std::string> needs;  // What its source names of ONNX Runtime, and Loadstone lacks.
};

// A package that requires it only for an extra counts too.
std::vector<PythonClient> find_python_clients(const Disk& disk, const PythonEnvironment& environment);

// Imports the module in a child process, which writes no bytecode. Returns why that fails, or an empty string.
std::string import_failure(const PythonEnvironment& environment, const std::string& module);

}  // namespace loadstone::doctor
