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
  enum class Action { Replace, Add, Keep, Leave };  // Keep: it is ours already. Leave: we have none for its platform.

  Action action;
  std::string path;
  std::string platform;
  std::string gpu;  // What the file replaced runs models on, such as "CUDA". Empty for a build for the CPU.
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
SwapPlan plan_swap(const Options& options, const Supply& supply);

}  // namespace loadstone::doctor
