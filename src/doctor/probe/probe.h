#pragma once

#include <chrono>

#include "doctor/doctor.h"

namespace loadstone::doctor {

// Really makes the diagnosis's loads, which runs the libraries' initializers, in child processes that each get `limit`.
// Sets `diagnosis.probe`, and adds a problem for each failure that the files had not shown.
// `command` is the loadstone program. Throws unless the machine is this computer as it is.
void probe(const Machine& machine, const std::string& command, std::chrono::seconds limit, Diagnosis& diagnosis);

}  // namespace loadstone::doctor
