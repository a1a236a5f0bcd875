#pragma once

#include "kernels/integer_table.h"
#include "ops/operator.h"

namespace loadstone {

// One scale and zero point for a whole tensor of int8 or uint8.
struct Quantization {
  ElementType type;
  float scale;
  int32_t zero_point;

  bool is_signed() const { return type == ElementType::Int8; }
  // With the bounds of a Clamp, if that is the activation.
  kernels::ByteRange range(const kernels::Activation& activation = {}) const;

  // As attributes of a fused node, whose names start with `prefix`.
  void store_in(Attributes& attributes, const std::string& prefix) const;
  static Quantization stored_in(const Attributes& attributes, const std::string& prefix);

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

// QuantizeLinear and DequantizeLinear.
struct LinearMapAttributes {
  explicit LinearMapAttributes(const Node& node);

  ElementType output_type;
  int64_t axis;
  int64_t block_size;
  ElementType precision;  // Of the division. Undefined means the scale's type.
  bool saturates;
};

// Element `index` of a tensor of int8 or uint8.
inline int32_t byte_at(const Tensor& bytes, int64_t index) {
  return bytes.type() == ElementType::Int8 ? int32_t{bytes.data<int8_t>()[index]}
                                           : int32_t{bytes.data<uint8_t>()[index]};
}

// Element `index` of codes that are packed from the lowest bit up. `bits` divides 8.
inline int code_at(const void* codes, int bits, int64_t index) {
  return static_cast<const uint8_t*>(codes)[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

}  // namespace loadstone
