#include "optimize/quantized_values.h"

#include <cmath>

namespace loadstone::passes {
namespace {

bool has_constant_parameters(const Node& node) {
  const Constant* scale = node.constant_input(1);
  const Constant* zero_point = node.constant_input(2);
  return scale != nullptr && scale->type() == ElementType::Float32 &&
         (node.input(2) == nullptr || (zero_point != nullptr && zero_point->size() == scale->size()));
}

}  // namespace

const Node* dequantizer_of(const Variable* value) {
  const Node* node = value->producer;
  if (node == nullptr || !node->is("DequantizeLinear") || !has_constant_parameters(*node)) return nullptr;
  return node->attributes.element_type("output_dtype", ElementType::Float32) == ElementType::Float32 ? node : nullptr;
}

std::optional<Quantization> quantization_of(const Node* node) {
  if (node == nullptr || !has_constant_parameters(*node) || node->constant_input(1)->size() != 1) return std::nullopt;
  const bool quantizes = node->is("QuantizeLinear");
  if (quantizes && node->attributes.element_type("precision", ElementType::Float32) != ElementType::Float32)
    return std::nullopt;
  Constant* zero_point = node->constant_input(2);
  const ElementType type = zero_point != nullptr ? zero_point->type()
                           : quantizes           ? node->attributes.element_type("output_dtype", ElementType::Uint8)
                                                 : node->inputs[0]->type();
  const float scale = *node->constant_input(1)->tensor().data<float>();
  // In this range, no code overflows and neighbouring ones stay apart.
  if (!kBytes.has(type) || !(scale > 1e-30F && scale < 1e30F)) return std::nullopt;
  return Quantization{type, scale, zero_point != nullptr ? byte_at(zero_point->tensor(), 0) : 0};
}

}  // namespace loadstone::passes
