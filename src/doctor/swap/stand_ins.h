// The files that make `import onnxruntime` give Loadstone, and make pip take ONNX Runtime to be installed.
#pragma once

#include <string>
#include <vector>

#include "doctor/rules/problem.h"
#include "doctor/target/python_environment.h"

namespace loadstone::doctor {

inline constexpr std::string_view kCopyFolderName = "_onnxruntime_is_loadstone";

// Returns the stand-in for an installed distribution, whose version is empty if none is installed. The stand-in claims
// the release of ONNX Runtime that Loadstone follows, so that pip keeps it, unless the installed release is newer or
// another package requires an older one.
Distribution stand_in_for(const Disk& disk, const std::string& packages, const Distribution& installed);

// Returns the files of the stand-ins, of which the first must be "onnxruntime". That one also owns `copies`, the files
// of Loadstone's package in kCopyFolderName. If there are no copies, it depends on Loadstone's package instead.
std::vector<Step> stand_in_files(const Disk& disk, const std::string& packages,
                                 const std::vector<Distribution>& stand_ins, std::vector<Step> copies);

}  // namespace loadstone::doctor
