#pragma once

#include "doctor/doctor.h"

namespace loadstone::doctor {

// The machine that the options describe. Its system is that of the root, or else of the target, or else our own.
std::unique_ptr<Machine> machine_for(const Options& options);

// Finds what the options and the pasted message point at. Adds a note for each guess.
Question question_for(const Machine& machine, const Options& options, std::vector<std::string>& notes);

}  // namespace loadstone::doctor
