#pragma once

#include "doctor/doctor.h"

namespace loadstone::doctor {

// Sets `failure` from `error`. Throws if that text is not about loading a library.
Options with_message_read(Options options);

// Returns the machine that the options describe. Its operating system is detected from the root or else from the
// target or the failure, and defaults to the one that we run on.
std::unique_ptr<Machine> machine_for(const Options& options);

// Resolves the paths in the options and in the reported failure. Adds a note for each guess that it makes.
Query query_for(const Machine& machine, const Options& options, std::vector<std::string>& notes);

}  // namespace loadstone::doctor
