// Describes the plan of `swap` for a Python environment.
#pragma once

#include <string>

#include "cli/console.h"
#include "doctor/swap/python_plan.h"

namespace loadstone::cli {

std::string python_swap_text(const doctor::Disk& disk, const doctor::PythonSwap& swap);

Json python_swap_json(const doctor::Disk& disk, const doctor::PythonSwap& swap);

}  // namespace loadstone::cli
