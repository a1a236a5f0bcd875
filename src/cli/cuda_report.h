// CUDA's devices, for doctor. A child process asks, since a broken driver may hang or crash as it starts.
#pragma once

#include "cli/console.h"

namespace loadstone::cli {

// The only argument of that child.
inline constexpr std::string_view kCudaSurveyCommand = "--survey-cuda";

// What the child does. Returns its exit status.
int print_cuda_survey();

Json cuda_survey_from_child();
std::string cuda_survey_text(const Json& survey);

}  // namespace loadstone::cli
