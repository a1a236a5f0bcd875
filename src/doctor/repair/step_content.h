// The file that a step puts in place.
#pragma once

#include <string>

#include "doctor/machine/disk.h"
#include "doctor/rules/problem.h"

namespace loadstone::doctor {

// Returns the file's SHA-256, or an empty string if the step adds no file or its source cannot be read.
std::string content_digest(const Disk& disk, const Step& step);

uint64_t content_size(const Disk& disk, const Step& step);

// A signature that the user has added since does not count as a difference.
bool is_there_already(const Disk& disk, const Step& step);

}  // namespace loadstone::doctor
