// How a run's results reach the caller.
#pragma once

#include <span>

#include "loadstone/value.h"

namespace loadstone {

// The value, with a copy in place of each tensor whose memory is borrowed, has another holder, or is part of a
// much larger block.
Value unshared(Value value);

// Whether any tensor of the values lies in part in the tensor's memory.
bool overlaps_any(const Tensor& tensor, std::span<const Value> values);

// Copies a result into the tensor that the caller gave for it, unless it was computed there.
void deliver(const Value& result, NamedValue& output);

}  // namespace loadstone
