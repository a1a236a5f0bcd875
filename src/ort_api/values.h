#pragma once

#include <memory>

#include "loadstone/value.h"
#include "loadstone/value_type.h"
#include "ort_api/memory.h"

namespace loadstone::ort_api {

// OrtValue.
struct ValueHandle {
  Value value;
  // The model's type for it, kept only if the value cannot show its own.
  std::shared_ptr<const ValueType> declared;
  MemoryInfo memory = kHostMemory;  // As the client described it.
  Tensor mirror;                    // On the host, for a tensor on a device without addresses.
  // The client asked for it on a GPU, so a binding shares it even if it is on the host.
  bool stands_for_device = false;

  ValueType type() const;
  // The tensor, or a copy if it is on a device.
  Tensor on_host() const;
  // What a client gets as the tensor's data: its address on the host or in CUDA's memory, or else that of its mirror,
  // brought up to date.
  std::byte* data() const;
};

std::unique_ptr<ValueHandle> make_handle(Value value);

// For the value of one of these outputs.
std::unique_ptr<ValueHandle> make_output_handle(NamedValue output, const std::vector<ValueInfo>& declared);

// Throws if a size is negative.
Shape shape_of(const int64_t* sizes, size_t rank);

// A copy in the allocator's memory. Strings are always in ours.
Tensor copy_with(Allocator& allocator, const Tensor& tensor);

}  // namespace loadstone::ort_api
