// The memory of tensors of strings, whose characters lie outside it.
#pragma once

#include <memory>

#include "loadstone/tensor.h"

namespace loadstone {

// That many empty strings.
std::shared_ptr<void> allocate_strings(size_t count);

// The count that allocate_strings() was given, or SIZE_MAX for any other owner.
size_t string_count_of(const std::shared_ptr<void>& owner);

// Counts the characters of a tensor that has just been filled against the budget, for as long as it lives. It does
// nothing for a tensor that is shared, or is not of strings.
void charge_for_characters(const Tensor& tensor);

}  // namespace loadstone
