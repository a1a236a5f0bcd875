#pragma once

#include "cli/console.h"
#include "loadstone/gpu.h"

namespace loadstone::cli {

std::string survey_text(const GpuSurvey& survey);
Json survey_json(const GpuSurvey& survey);

// Counts the nodes by where they run, and for those on the CPU by operator and reason.
std::string placement_text(const Placement& placement);
// Lists every node.
Json placement_json(const Placement& placement);

}  // namespace loadstone::cli
