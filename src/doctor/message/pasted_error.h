#pragma once

#include <optional>
#include <string_view>

#include "doctor/message/load_failure.h"

namespace loadstone::doctor {

inline constexpr size_t kLongestPastedError = 16 << 20;

// Parses a message or a log in UTF-8 or UTF-16, whose lines may be wrapped anywhere. Returns nothing if it is not about
// loading a library. Of several failures, it takes the one with the most specific reason.
std::optional<LoadFailure> read_pasted_error(std::string_view bytes);

}  // namespace loadstone::doctor
