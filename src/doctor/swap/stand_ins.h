// The files that make `import onnxruntime` give Loadstone, and make pip take ONNX Runtime to be installed.
#pragma once

#include <string>
#include <vector>

#include "doctor/rules/problem.h"
#include "doctor/target/python_environment.h"

namespace loadstone::doctor {

inline constexpr std::string_view kCopyFolderName = "_onnxruntime_is_loadstone";

// Takes the place of an installed distribution, or with no version there of none. It has the release of ONNX Runtime
// that we follow, so that pip keeps it, unless the installed one is newer or a package holds it back.
Distribution stand_in_for(const Disk& disk, const std::string& packages, const Distribution& installed);

// The files of the stand-ins, of which the first is "onnxruntime". That also owns `copies`, which are Loadstone's
// package in kCopyFolderName. Without them, it requires the package.
std::vector<Step> stand_in_files(const Disk& disk, const std::string& packages,
                                 const std::vector<Distribution>& stand_ins, std::vector<Step> copies);

}  // namespace loadstone::doctor
