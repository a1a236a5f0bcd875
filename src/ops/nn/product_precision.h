// The precision of a product's factors on the CPU. The optimizer marks the nodes that may have less than float32.
#pragma once

#include "graph/graph.h"

namespace loadstone {

enum class ProductPrecision : uint8_t {
  Float32,
  Bfloat16OfModel,    // Both factors are bfloat16 in the model, so nothing may be lost, not even a denormal.
  Bfloat16Requested,  // By SessionOptions::bfloat16_products.
};

inline constexpr const char* kProductPrecisionAttribute = "loadstone_precision";

inline ProductPrecision product_precision_of(const Node& node) {
  return static_cast<ProductPrecision>(node.attributes.integer(kProductPrecisionAttribute, 0));
}

}  // namespace loadstone
