#pragma once

#include <chrono>

#include "doctor/doctor.h"

namespace loadstone::doctor {

// Performs the diagnosis's loads for real, which runs the libraries' initializers, in child processes that may each
// take `limit`. Sets `diagnosis.probe`, and brings the problems into line with what happened. `command` is
// the loadstone program. Throws unless the examined machine is this computer, without --clean.
void probe(const Machine& machine, const std::string& command, std::chrono::seconds limit, Diagnosis& diagnosis);

}  // namespace loadstone::doctor
