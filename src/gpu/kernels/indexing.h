// The passes that work by index, which gathers, scatters and TopK share.
#pragma once

#include "gpu/kernels/view.h"
#include "ops/tensor/lines.h"

namespace loadstone::gpu {

// For an output that has `positions` in place of the input's `axis`.
shader::LineParameters lines_of(const Shape& input, int64_t axis, int64_t positions);

// Writes GatherElements of input 0, by these indices, to output 0.
void gather_elements(KernelContext& context, const Memory& indices, const Shape& shape, int64_t axis);

// Writes the positions of the first `kept` elements of each line, as it would be sorted. Of equal elements, the earlier
// comes first. `order` is int32 or int64, and is laid out as the lines are.
void sort_positions(KernelContext& context, const Memory& values, const Lines& lines, int64_t kept, bool descends,
                    const Memory& order);

}  // namespace loadstone::gpu
