// Holds the findings to the message that the user pasted.
#pragma once

#include "doctor/rules/evidence.h"

namespace loadstone::doctor {

// Makes errors of the warnings that the failure confirms, and puts first the problems that explain it.
void weigh_failure(const LoadFailure& failure, std::vector<Problem>& problems);

// Unless an error explains the application's failure, adds one that gives its meaning and its likely causes.
// `arguments` repeat the check, and are empty if there were no files to check.
void answer_failure(const Evidence& evidence, const std::vector<std::string>& arguments,
                    std::vector<Problem>& problems);

bool explains(const Problem& problem, const LoadFailure& failure);

// The likeliest first.
std::vector<LikelyCause> likely_causes(const Machine& machine, const LoadFailure& failure);

}  // namespace loadstone::doctor
