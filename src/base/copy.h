#pragma once

#include <cstddef>
#include <cstdint>

#include "loadstone/tensor.h"

namespace loadstone {

// Copies `count` consecutive elements of any type, unless they are in place already.
void copy_elements(ElementType type, const std::byte* source, std::byte* target, int64_t count);

// For host tensors of one type and size.
inline void copy_tensor(const Tensor& source, Tensor& target) {
  copy_elements(source.type(), source.data(), target.data(), source.size());
}

// Sets every element to zero, false or the empty string.
void fill_with_zeros(Tensor& tensor);

}  // namespace loadstone
