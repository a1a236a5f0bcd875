#include "loadstone/tensor.h"

#include <limits>

#include "base/allocator.h"
#include "base/convert.h"
#include "base/copy.h"
#include "base/device.h"
#include "base/format.h"
#include "base/limits.h"
#include "base/string_storage.h"

namespace loadstone {

Tensor::Tensor(ElementType type, Shape shape) {
  reinterpret(type, std::move(shape));
  storage_.owner = type == ElementType::String ? allocate_strings(static_cast<size_t>(size_)) : allocate(byte_size_);
  storage_.buffer = storage_.owner.get();
}

Tensor::Tensor(ElementType type, Shape shape, Storage storage) : storage_(std::move(storage)) {
  reinterpret(type, std::move(shape));
}

Tensor Tensor::borrow(ElementType type, Shape shape, const void* data) {
  return {type, std::move(shape), Storage{.buffer = const_cast<void*>(data)}};
}

void Tensor::reinterpret(ElementType type, Shape shape) {
  if (shape.rank() > limits::kRank)
    fail_argument("a tensor has {} axes, and the limit is {}.", shape.rank(), limits::kRank);
  const int64_t size = shape.element_count();
  int64_t bits = 0;
  if (__builtin_mul_overflow(size, int64_t{bits_of(type)}, &bits) ||
      bits / 8 >= std::numeric_limits<ptrdiff_t>::max()) {
    fail_argument("a tensor of {}{} is larger than any memory.", type, shape);
  }
  type_ = type;
  shape_ = std::move(shape);
  size_ = size;
  byte_size_ = static_cast<size_t>(bits / 8 + (bits % 8 != 0 ? 1 : 0));
}

Tensor Tensor::clone() const {
  Tensor copy(type_, shape_);
  if (storage_.device != nullptr) {
    storage_.device->download(*this, copy);
  } else {
    copy_tensor(*this, copy);
  }
  return copy;
}

Tensor Tensor::cast(ElementType type) const {
  Tensor result(type, shape_);
  convert(on_device(*this, nullptr), result);
  return result;
}

void Tensor::require_size(size_t count) const {
  if (count != static_cast<size_t>(size_)) {
    fail_argument("{} elements were given for the shape {}, which holds {}.", count, shape_, size_);
  }
}

void Tensor::require_host_elements(ElementType type) const {
  if (type != type_) fail_argument("the tensor is {}, but was read as {}. Use cast() to convert it.", *this, type);
  if (storage_.device != nullptr) {
    fail_argument("the tensor is on {}. Use clone() to copy it to the host.", storage_.device->name());
  }
}

std::string to_string(const Tensor& tensor) { return message("{}{}", tensor.type(), tensor.shape()); }

}  // namespace loadstone
