#include "loadstone/shape.h"

#include "base/format.h"
#include "base/limits.h"

namespace loadstone {

Shape Shape::filled(int64_t rank, int64_t size) {
  Shape shape;
  if (rank > kInlineRank) shape.spilled_.reserve(static_cast<size_t>(rank));
  for (int64_t axis = 0; axis < rank; ++axis) shape.push_back(size);
  return shape;
}

void Shape::push_spilled(int64_t size) {
  if (rank_ == kInlineRank) spilled_.assign(inline_.begin(), inline_.end());
  spilled_.push_back(size);
  ++rank_;
}

int64_t Shape::product(int64_t first, int64_t last) const {
  // Empty axes are left out of the overflow check, so that the strides of an empty tensor are safe too.
  int64_t result = 1;
  bool has_zero = false;
  for (const int64_t size : std::span(begin() + first, begin() + last)) {
    if (size < 0) fail_argument("the shape {} has a negative size.", *this);
    if (size == 0) {
      has_zero = true;
    } else if (__builtin_mul_overflow(result, size, &result)) {
      fail_argument("the shape {} has more elements than 64 bits can count.", *this);
    }
  }
  return has_zero ? 0 : result;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  const int64_t shown = std::min(shape.rank(), limits::kRank);
  for (int64_t axis = 0; axis < shown; ++axis) text += message("{}{}", axis > 0 ? "," : "", shape[axis]);
  return text + (shown < shape.rank() ? ",...]" : "]");
}

}  // namespace loadstone
