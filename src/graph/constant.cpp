#include "graph/constant.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/platform/memory.h"

namespace loadstone {

static_assert(std::endian::native == std::endian::little, "ONNX files are little-endian, and are read in place.");

Constant::Constant(ElementType type, Shape shape, const platform::FileBytes& part)
    : tensor_(Tensor::borrow(type, std::move(shape), part.bytes.data())), must_copy_(true), mapped_(part.mapped) {
  tensor_.storage().owner = std::shared_ptr<void>(tensor_.storage().buffer, [file = part](void*) mutable {
    if (file.mapped) platform::drop_mapped_pages(file.bytes.data(), file.bytes.size());
    file.owner.reset();
  });
}

ConstantHandle Constant::widened(ConstantHandle narrow) {
  const ConstantHandle wide = make_constant(Tensor(ElementType::Float32, narrow->shape(), {}));
  wide->narrow_ = std::move(narrow);
  return wide;
}

const void* Constant::bytes() const {
  if (narrow_ && !tensor_.storage().owner) tensor_ = narrow_->tensor().cast(ElementType::Float32);
  return tensor_.data();
}

void Constant::drop_file_pages(size_t bytes) const {
  if (mapped_) platform::drop_mapped_pages(tensor_.data(), bytes);
}

const Tensor& Constant::tensor() {
  if (narrow_) bytes();
  if (!must_copy_) return tensor_;
  // Dropping the file's pages as the copy goes keeps a large table from being in memory twice.
  constexpr size_t kPiece = size_t{2} << 20;
  Tensor copy(type(), shape());
  for (size_t done = 0; done < copy.byte_size(); done += kPiece) {
    const size_t count = std::min(kPiece, copy.byte_size() - done);
    std::memcpy(copy.data() + done, tensor_.data() + done, count);
    if (count == kPiece) drop_file_pages(done + count);
  }
  tensor_ = std::move(copy);
  must_copy_ = mapped_ = false;
  return tensor_;
}

}  // namespace loadstone
