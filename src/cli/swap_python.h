// What `swap` says and checks for a Python environment.
#pragma once

#include <string>

#include "cli/console.h"
#include "doctor/swap/python_plan.h"

namespace loadstone::cli {

std::string python_swap_text(const doctor::Disk& disk, const doctor::PythonSwap& swap);

Json python_swap_json(const doctor::Disk& disk, const doctor::PythonSwap& swap);

// Those of ONNX Runtime and its clients that import now.
std::vector<std::string> modules_that_import(const doctor::PythonSwap& swap);
// Throws if one of them no longer does.
void require_imports(const doctor::PythonSwap& swap, const std::vector<std::string>& modules);

}  // namespace loadstone::cli
