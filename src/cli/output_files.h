#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "loadstone/loadstone.h"

namespace loadstone::cli {

// Saves the outputs in `folder` as "npy", "npz" or "pb", and returns the path of each. A tensor that NumPy cannot
// hold becomes a .pb file, and a value that is no tensor a .json file. A failure leaves the earlier files as they were.
std::vector<std::string> save_outputs(const std::vector<NamedValue>& outputs, const std::string& folder,
                                      std::string_view format);

}  // namespace loadstone::cli
