#pragma once

#include "doctor/doctor.h"

namespace loadstone::doctor {

// A script that installs what the problems call for, and then runs `doctor_again`, a command as words.
// It is for PowerShell on Windows, and for a POSIX shell elsewhere.
std::string install_script(const Machine& machine, const Diagnosis& diagnosis, std::vector<std::string> doctor_again);

}  // namespace loadstone::doctor
