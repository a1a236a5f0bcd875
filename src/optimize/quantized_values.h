// What the passes on quantized graphs know about QuantizeLinear and DequantizeLinear nodes.
#pragma once

#include "ops/quantized/quantization.h"

namespace loadstone::passes {

// Under this, a scale times any int32 is finite.
inline constexpr float kLargestMergedScale = 1e28F;

// The node that dequantizes this value to float32, with a constant scale and zero point. Null if there is none.
//
// A rewrite may read that node's inputs whoever else reads the value: the node stays for as long as they do.
const Node* dequantizer_of(const Variable* value);

// Empty unless such a node, or a QuantizeLinear, maps float32 and bytes with one positive scale.
std::optional<Quantization> quantization_of(const Node* node);

}  // namespace loadstone::passes
