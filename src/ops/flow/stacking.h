// Between a tensor and its slices along one axis.
#pragma once

#include <span>

#include "base/memory_budget.h"
#include "base/thread_pool.h"
#include "loadstone/value.h"
#include "loadstone/value_type.h"

namespace loadstone {

// What a tensor in a list costs even if it is empty or shared, in a list that may have just doubled.
inline constexpr size_t kItemBytes = 3 * sizeof(Value);

MemoryCharge charge_for_items(int64_t count);

// The slice at `index`, without that axis. `axis` is normalized.
Tensor slice_at(const Threads& threads, const Tensor& whole, int64_t axis, int64_t index);

// Joins tensors along an axis that they have, or along a new one. There is at least one.
Tensor join_tensors(const Threads& threads, std::span<const Value> parts, int64_t axis, bool new_axis);

// Joins the values that a body gave for a scan output. With none, the body's declared type gives the empty result.
Tensor stack_iterations(const Threads& threads, std::span<const Value> parts, int64_t axis, const ValueType& declared);

}  // namespace loadstone
