#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "loadstone/element_type.h"
#include "loadstone/export.h"
#include "loadstone/shape.h"

namespace loadstone {

class Device;

// Where a tensor's elements lie. On the host, `device` is null and `buffer` is an address. On another device,
// `buffer` is that device's handle.
struct Storage {
  const Device* device = nullptr;
  void* buffer = nullptr;
  size_t offset = 0;
  std::shared_ptr<void> owner;  // Keeps the buffer alive. Null when the memory is borrowed.
};

// A dense, row-major array. Copying a Tensor copies the handle; clone() copies the elements.
class LOADSTONE_API Tensor {
 public:
  Tensor() = default;

  // Allocates on the host. Strings start empty, and other elements uninitialized.
  Tensor(ElementType type, Shape shape);

  Tensor(ElementType type, Shape shape, Storage storage);

  // Uses the caller's memory, which must be aligned for the type and outlive every use of the tensor.
  static Tensor borrow(ElementType type, Shape shape, const void* data);

  // Copies `elements`, whose number must fit the shape.
  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& elements) {
    Tensor tensor(kElementTypeOf<T>, std::move(shape));
    tensor.require_size(elements.size());
    std::copy(elements.begin(), elements.end(), tensor.data<T>());
    return tensor;
  }

  ElementType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t rank() const { return shape_.rank(); }
  int64_t size() const { return size_; }
  size_t byte_size() const { return byte_size_; }

  const Storage& storage() const { return storage_; }
  Storage& storage() { return storage_; }

  // The elements. Throws unless they are of type T and on the host.
  template <class T>
  std::span<const T> elements() const {
    require_host_elements(kElementTypeOf<T>);
    return {data<T>(), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<T> elements() {
    require_host_elements(kElementTypeOf<T>);
    return {data<T>(), static_cast<size_t>(size_)};
  }

  // The first element of a host tensor, unchecked.
  template <class T = std::byte>
  const T* data() const {
    return reinterpret_cast<const T*>(static_cast<const std::byte*>(storage_.buffer) + storage_.offset);
  }
  template <class T = std::byte>
  T* data() {
    return reinterpret_cast<T*>(static_cast<std::byte*>(storage_.buffer) + storage_.offset);
  }

  // A copy on the host that shares nothing with this tensor.
  Tensor clone() const;

  // A copy with the elements converted as ONNX's Cast converts them.
  Tensor cast(ElementType type) const;

  // Replaces the type and shape and keeps the storage.
  void reinterpret(ElementType type, Shape shape);

 private:
  void require_size(size_t count) const;
  void require_host_elements(ElementType type) const;

  ElementType type_ = ElementType::Undefined;
  Shape shape_;
  int64_t size_ = 0;
  size_t byte_size_ = 0;
  Storage storage_;
};

// "float32[1,128]"
LOADSTONE_API std::string to_string(const Tensor& tensor);

}  // namespace loadstone
