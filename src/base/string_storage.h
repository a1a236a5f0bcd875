// The memory of tensors of strings, whose characters lie outside it.
#pragma once

#include <memory>

#include "loadstone/tensor.h"

namespace loadstone {

// That many empty strings.
std::shared_ptr<void> allocate_strings(size_t count);

// Counts the characters of a tensor that has just been filled against the budget, for as long as it lives. It does
// nothing for a tensor that is shared, or is not of strings.
void charge_for_characters(const Tensor& tensor);

}  // namespace loadstone
