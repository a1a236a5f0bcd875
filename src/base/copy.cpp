#include "base/copy.h"

#include <algorithm>
#include <cstring>

namespace loadstone {

void copy_elements(ElementType type, const std::byte* source, std::byte* target, int64_t count) {
  if (count == 0 || source == target) return;
  if (type == ElementType::String) {
    std::copy_n(reinterpret_cast<const std::string*>(source), count, reinterpret_cast<std::string*>(target));
  } else {
    std::memcpy(target, source, static_cast<size_t>((count * bits_of(type) + 7) / 8));
  }
}

void fill_with_zeros(Tensor& tensor) {
  if (tensor.type() == ElementType::String) {
    std::fill_n(tensor.data<std::string>(), tensor.size(), std::string());
  } else {
    std::fill_n(tensor.data(), tensor.byte_size(), std::byte{0});
  }
}

}  // namespace loadstone
