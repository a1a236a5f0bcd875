#pragma once

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "ops/operator.h"

namespace loadstone {

// Cuts a node's scratch memory into buffers. `prepare` and `run` take the same buffers in the same order: the first
// only to learn their size, and the second to use them.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(std::byte* memory) : base_(memory) {}
  explicit Scratch(const Context& context) : Scratch(context.scratch<std::byte>()) {}

  // Aligned to a cache line. Null while planning.
  template <class T>
  T* take(int64_t count) {
    constexpr int64_t kLine = kAlignment;
    T* buffer = base_ != nullptr ? reinterpret_cast<T*>(base_ + used_) : nullptr;
    used_ = checked_add(used_, checked_add(checked_multiply(count, sizeof(T)), kLine - 1) / kLine * kLine);
    return buffer;
  }

  // For types of whole bytes, other than strings.
  Tensor take(ElementType type, const Shape& shape) {
    return Tensor::borrow(type, shape, take<std::byte>(checked_multiply(shape.element_count(), bits_of(type) / 8)));
  }

  int64_t bytes() const { return used_; }
  void reserve_in(Planning& plan) const { plan.set_scratch<std::byte>(used_); }

 private:
  std::byte* base_ = nullptr;
  int64_t used_ = 0;
};

}  // namespace loadstone
