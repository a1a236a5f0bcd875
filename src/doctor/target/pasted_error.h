#pragma once

#include <optional>
#include <string_view>

#include "doctor/target/load_failure.h"

namespace loadstone::doctor {

inline constexpr size_t kLongestPastedError = 1 << 20;

// Parses a message in UTF-8 or UTF-16, whose lines may be wrapped anywhere. Returns nothing if it is not about loading
// a library.
std::optional<LoadFailure> read_pasted_error(std::string_view bytes);

}  // namespace loadstone::doctor
