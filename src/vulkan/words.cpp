#include "vulkan/words.h"

#include <cstring>

#include "base/convert.h"
#include "base/type_set.h"

namespace loadstone::vulkan {
namespace {

Tensor elements_from(const Tensor& tensor, int64_t first, int64_t count) {
  return Tensor::borrow(tensor.type(), {count}, tensor.data() + first * bits_of(tensor.type()) / 8);
}

Tensor as_words(ElementType type, int64_t count, const std::byte* words) {
  return Tensor::borrow(type == ElementType::Int64 ? ElementType::Int32 : ElementType::Float32, {count}, words);
}

}  // namespace

void to_words(const Tensor& source, int64_t first, int64_t count, std::byte* words) {
  if (count == 0) return;
  const Tensor given = elements_from(source, first, count);
  Tensor target = as_words(source.type(), count, words);
  if (size_of(source.type()) == kWordBytes) {
    std::memcpy(words, given.data(), given.byte_size());
  } else if (source.type() == ElementType::Int64) {
    // An index that is out of range stays so.
    std::ranges::transform(given.elements<int64_t>(), target.data<int32_t>(), [](int64_t index) {
      return static_cast<int32_t>(std::clamp<int64_t>(index, INT32_MIN, INT32_MAX));
    });
  } else {
    convert(given, target);
  }
}

void from_words(const std::byte* words, Tensor& target, int64_t first, int64_t count) {
  if (count == 0) return;
  Tensor part = elements_from(target, first, count);
  if (size_of(target.type()) == kWordBytes) {
    std::memcpy(part.data(), words, part.byte_size());
  } else {
    convert(as_words(target.type(), count, words), part);
  }
}

}  // namespace loadstone::vulkan
