#pragma once

#include "base/thread_pool.h"
#include "loadstone/tensor.h"

namespace loadstone {

// [batch][rows][depth] x [batch][depth][columns], for operators that are not hot enough to pack their weights ahead.
// The type is one of dispatch_number's. With `right_transposed`, the right side is [batch][columns][depth].
Tensor dense_product(const Threads& threads, const Tensor& left, const Tensor& right, bool right_transposed = false);

}  // namespace loadstone
