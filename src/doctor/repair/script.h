#pragma once

#include "doctor/doctor.h"

namespace loadstone::doctor {

// Returns a script that installs what the problems call for, and then runs the command line `doctor_again`. It is for
// PowerShell on Windows, and for a POSIX shell elsewhere.
std::string install_script(const Machine& machine, const Diagnosis& diagnosis, std::vector<std::string> doctor_again);

}  // namespace loadstone::doctor
