// Decides where in an application our library goes. docs/swap.md is the manual.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "doctor/options.h"
#include "doctor/rules/problem.h"
#include "doctor/swap/python_plan.h"

namespace loadstone::doctor {

struct Placement {
  // Keep means that the file is Loadstone already. Leave means that we have no build for its platform.
  enum class Action { Replace, Add, Keep, Leave };

  Action action;
  std::string path;
  std::string platform;
  std::string gpu;  // The accelerator of the replaced file, such as "CUDA". It is empty for a build for the CPU.
};

struct SwapPlan {
  std::unique_ptr<Machine> machine;
  std::vector<Placement> placements;
  std::optional<PythonSwap> python;
  std::vector<Step> steps;
  std::vector<std::string> models;
  std::string project;  // The .NET project whose next build will undo the swap, if there is one.
};

// Changes nothing. Throws with the reason if the application would not get our library, or must not be changed.
SwapPlan plan_swap(const Options& options, const AvailableBuilds& builds);

}  // namespace loadstone::doctor
