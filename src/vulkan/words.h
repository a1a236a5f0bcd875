// On the device, every element is one 32-bit word, so the shaders need no optional feature and no variant by type.
// A float16 or a bool is a float32, and an int64 is the nearest int32.
#pragma once

#include "loadstone/tensor.h"

namespace loadstone::vulkan {

inline constexpr size_t kWordBytes = 4;

inline size_t word_bytes_of(const Tensor& tensor) { return static_cast<size_t>(tensor.size()) * kWordBytes; }

// Each is for `count` elements of a host tensor, from its element `first`.
void to_words(const Tensor& source, int64_t first, int64_t count, std::byte* words);
void from_words(const std::byte* words, Tensor& target, int64_t first, int64_t count);

}  // namespace loadstone::vulkan
