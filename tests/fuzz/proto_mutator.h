#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace loadstone::fuzz {

// Changes, repeats or drops one field of a model, at any depth. The encoding stays sound, and a tensor's data still
// fits its shape, so that the change gets past the reader.
std::string mutate_model(std::string_view model, uint32_t seed);

}  // namespace loadstone::fuzz
