// Decides how Loadstone takes the place of ONNX Runtime's package in a Python environment.
#pragma once

#include <string>
#include <vector>

#include "doctor/rules/problem.h"
#include "doctor/swap/available_builds.h"
#include "doctor/swap/python_clients.h"
#include "doctor/target/python_environment.h"

namespace loadstone::doctor {

struct PythonSwap {
  PythonEnvironment environment;
  std::vector<Distribution> replaced;
  std::vector<Distribution> stand_ins;
  std::string copied_package;       // Where Loadstone's package comes from. Empty if the environment has it.
  std::vector<std::string> losses;  // Modules, such as "onnxruntime.training".
  std::vector<std::string> gpus;    // What the replaced packages run models on, such as "CUDA".
  std::vector<PythonClient> clients;
  std::vector<Step> steps;  // None if it is all there already.
};

bool has_ort_package(const Disk& disk, const PythonEnvironment& environment);

// Changes nothing. Throws with the reason if the environment must not be changed, or would not work afterwards.
PythonSwap plan_python_swap(const Machine& machine, const PythonEnvironment& environment,
                            const AvailableBuilds& builds);

}  // namespace loadstone::doctor
