// Programs find a library's functions by ordinal on Windows, and the library by its SONAME on Linux. Both differ
// between builds of ONNX Runtime, so a copy of ours takes them from the file that it replaces.
#pragma once

#include <string>

#include "doctor/machine/disk.h"

namespace loadstone::doctor {

// Returns the content of our library `ours`, patched to replace `original` under the file name `name`. `original` may
// be empty, damaged or of another format. `gpu` is as in Placement.
std::string library_in_place_of(const Disk& disk, const std::string& ours, const std::string& original,
                                const std::string& name, std::string_view gpu);

}  // namespace loadstone::doctor
