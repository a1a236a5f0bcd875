#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/platform/files.h"
#include "loadstone/metadata.h"
#include "loadstone/tensor.h"

namespace loadstone {

// A weight. Graphs share it by handle and never copy it. Its bytes stay in their file until someone needs a tensor,
// and leave memory with the last handle.
class Constant {
 public:
  explicit Constant(Tensor tensor) : tensor_(std::move(tensor)) {}

  // Elements that lie in a file.
  Constant(ElementType type, Shape shape, const platform::FileBytes& part);

  // A float32 constant with the values of a 16-bit one. Its own elements are made only if someone asks for them.
  static std::shared_ptr<Constant> widened(std::shared_ptr<Constant> narrow);
  // The 16-bit constant behind a widened one, and otherwise null. Kernels that can read 16 bits take this one.
  Constant* narrow_form() const { return narrow_.get(); }

  ElementType type() const { return tensor_.type(); }
  const Shape& shape() const { return tensor_.shape(); }
  int64_t size() const { return tensor_.size(); }
  size_t byte_size() const { return tensor_.byte_size(); }

  // The elements where they lie, perhaps unaligned. For packing. A call of tensor() may move them.
  const void* bytes() const;

  // Lets the first bytes leave memory, if they lie in a mapped file. They can still be read.
  void drop_file_pages(size_t bytes) const;

  // The elements, aligned and independent of any file.
  const Tensor& tensor();

  // The place where the nodes that read this weight share one packed form of it. Empty until one fills it.
  Tensor& packed_form(const std::string& format) { return packed_forms_[format]; }

  std::shared_ptr<const ExternalLocation> origin;  // Null unless it was read from a file beside the model.

 private:
  mutable Tensor tensor_;  // Of a widened constant, it has no storage until its elements are asked for.
  std::shared_ptr<Constant> narrow_;
  bool must_copy_ = false;
  bool mapped_ = false;
  std::map<std::string, Tensor> packed_forms_;
};

using ConstantHandle = std::shared_ptr<Constant>;

inline ConstantHandle make_constant(Tensor tensor) { return std::make_shared<Constant>(std::move(tensor)); }

}  // namespace loadstone
