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

// The package's __init__.py.
Step stand_in_module(const std::string& packages);

// The files of its .dist-info folder, but for the RECORD.
std::vector<Step> stand_in_description(const Distribution& stand_in, std::string_view requirement);

// The RECORD of a stand-in that owns `files`. It also takes over what will be left of the `installed` distributions
// after `steps`, and all that those set aside. So when pip uninstalls it, nothing of either stays behind.
Step stand_in_record(const Disk& disk, const std::string& packages, const Distribution& stand_in,
                     const std::vector<Step>& files, const std::vector<Distribution>& installed = {},
                     const std::vector<Step>& steps = {});

}  // namespace loadstone::doctor
