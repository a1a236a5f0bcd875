// Values to and from JSON: tensors as nested arrays, sequences as arrays, maps as objects, and None as null.
// NaN and the infinities are the strings "NaN", "Infinity" and "-Infinity".
#pragma once

#include <string_view>

#include "cli/console.h"
#include "loadstone/loadstone.h"

namespace loadstone::cli {

// Throws a UsageError if the text is not JSON, or if a number would change other than by rounding to a float.
Value value_from_json(std::string_view text, const ValueType& type);

bool is_json(std::string_view text);

// Throws a UsageError for an empty tensor that would be over a million empty arrays.
Json json_from_value(const Value& value);

// The first elements of a tensor, each on its own. A complex number is an array of its two parts.
Json json_elements(const Tensor& tensor, int64_t count);

// {"type": ..., "shape": ...}
Json json_layout(const Value& value);

}  // namespace loadstone::cli
