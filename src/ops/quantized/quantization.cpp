#include "ops/quantized/quantization.h"

#include <cmath>

namespace loadstone {

// From opset 23 on, it divides in the scale's type by default.
LinearMapAttributes::LinearMapAttributes(const Node& node)
    : output_type(node.attributes.element_type("output_dtype", ElementType::Undefined)),
      axis(node.attributes.integer("axis", 1)),
      block_size(node.attributes.bounded("block_size", 0, 0, INT64_MAX)),
      precision(
          node.attributes.element_type("precision", node.opset < 23 ? ElementType::Float32 : ElementType::Undefined)),
      saturates(node.attributes.flag("saturate", true)) {}

kernels::ByteRange Quantization::range(const kernels::Activation& activation) const {
  const kernels::ByteRange whole = {zero_point, is_signed() ? -128 : 0, is_signed() ? 127 : 255};
  if (activation.function != kernels::Unary::Clamp) return whole;
  const auto code_of = [&](float bound) {
    return static_cast<int32_t>(
        std::fmin(std::fmax(std::rint(double{bound / scale}) + zero_point, whole.low), whole.high));
  };
  return {zero_point, code_of(activation.alpha), code_of(activation.beta)};
}

void Quantization::store_in(Attributes& attributes, const std::string& prefix) const {
  attributes.set(prefix + "_type", static_cast<int64_t>(type));
  attributes.set(prefix + "_scale", scale);
  attributes.set(prefix + "_zero_point", int64_t{zero_point});
}

Quantization Quantization::stored_in(const Attributes& attributes, const std::string& prefix) {
  return {attributes.element_type(prefix + "_type"), attributes.get<float>(prefix + "_scale"),
          static_cast<int32_t>(attributes.get<int64_t>(prefix + "_zero_point"))};
}

}  // namespace loadstone
