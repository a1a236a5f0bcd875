#include "ops/nn/attributes.h"

#include "ops/nn/fused_epilogue.h"
#include "ops/shapes.h"

namespace loadstone {

ProductAttributes::ProductAttributes(const Node& node)
    : left_transposed(node.attributes.flag("transA", false)),
      right_transposed(node.attributes.flag("transB", false)),
      any_left_rank(node.opset >= 29),
      alpha(node.attributes.real("alpha", 1)),
      beta(node.attributes.real("beta", 1)),
      activation(fused_activation_of(node)) {}

FilterAttributes::FilterAttributes(const Node& node)
    : ConvolutionAttributes(node.attributes),
      channels_last(node.domain == kFusedDomain),
      activation(fused_activation_of(node)) {}

PoolAttributes::PoolAttributes(const Node& node)
    : WindowAttributes(node.attributes),
      channels_last(node.domain == kFusedDomain),
      counts_padding(node.attributes.flag("count_include_pad", false)) {
  node.attributes.get<Shape>("kernel_shape");  // A pool requires it.
}

SoftmaxAttributes::SoftmaxAttributes(const Node& node)
    : axis(node.attributes.integer("axis", -1)),
      joins_later_axes(node.opset < 13),
      is_logarithmic(node.is("LogSoftmax")) {}

Shape SoftmaxAttributes::three_axes(const Shape& shape) const {
  const int64_t first = normalize_axis(axis, shape.rank());
  const int64_t end = joins_later_axes ? shape.rank() : first + 1;
  return {shape.product(0, first), shape.product(first, end), shape.product(end, shape.rank())};
}

LayerNormAttributes::LayerNormAttributes(const Node& node)
    : is_centred(node.is("LayerNormalization") || node.attributes.flag("centred", false)),
      axis(node.attributes.integer("axis", -1)),
      epsilon(node.attributes.real("epsilon", 1e-5F)),
      statistics_type(node.attributes.element_type("stash_type", ElementType::Float32)) {
  if (!kFloats.has(statistics_type))
    fail_graph("stash_type is {}, but must be a floating-point type.", statistics_type);
}

GroupNormAttributes::GroupNormAttributes(const Node& node)
    : groups(node.is("InstanceNormalization") ? 0 : node.attributes.bounded("num_groups", std::nullopt, 1)),
      epsilon(node.attributes.real("epsilon", 1e-5F)) {}

BatchNormAttributes::BatchNormAttributes(const Node& node)
    : epsilon(node.attributes.real("epsilon", 1e-5F)),
      momentum(node.attributes.real("momentum", 0.9F)),
      is_per_channel(node.attributes.flag("spatial", true)),
      is_training(node.attributes.flag("training_mode", false)) {}

}  // namespace loadstone
