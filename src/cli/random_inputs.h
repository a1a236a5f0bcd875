#pragma once

#include <string>
#include <vector>

#include "loadstone/loadstone.h"

namespace loadstone::cli {

// Adds a seeded random value for each declared input that `inputs` lacks. Floats are from -1 to 1. Integers are 0 or
// 1, which suits indices and masks. A free axis has the size that `dimensions` or a given input sets, or else 1.
void add_random_inputs(const std::vector<ValueInfo>& declared, const std::vector<std::string>& dimensions,
                       std::vector<NamedValue>& inputs);

}  // namespace loadstone::cli
