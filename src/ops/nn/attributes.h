// The attributes of products, convolutions, pools and norms, parsed and checked, for every provider.
#pragma once

#include "ops/nn/window.h"

namespace loadstone {

// MatMul, Gemm, and the optimizer's MatMul with an epilogue.
struct ProductAttributes {
  explicit ProductAttributes(const Node& node);

  bool left_transposed;
  bool right_transposed;
  bool any_left_rank;  // Gemm takes a stack of matrices from opset 29 on.
  float alpha;
  float beta;
  kernels::Activation activation;
};

// Conv and ConvTranspose, in either layout.
struct FilterAttributes : ConvolutionAttributes {
  explicit FilterAttributes(const Node& node);

  bool channels_last;
  kernels::Activation activation;
};

struct PoolAttributes : WindowAttributes {
  explicit PoolAttributes(const Node& node);

  bool channels_last;
  bool counts_padding;
};

struct SoftmaxAttributes {
  explicit SoftmaxAttributes(const Node& node);

  // The input's shape as [outer, normalized, inner].
  Shape three_axes(const Shape& shape) const;

  int64_t axis;
  bool joins_later_axes;  // As before opset 13.
  bool is_logarithmic;
};

struct LayerNormAttributes {
  static constexpr int kAddend = 3;  // Of the optimizer's AddNorm: the input, and the output that has the sum.

  explicit LayerNormAttributes(const Node& node);

  bool is_centred;  // Otherwise it is an RMS norm.
  int64_t axis;
  float epsilon;
  ElementType statistics_type;
};

// GroupNormalization, InstanceNormalization, and the optimizer's NormFactors.
struct GroupNormAttributes {
  explicit GroupNormAttributes(const Node& node);

  int64_t groups;  // 0 means one for each channel.
  float epsilon;
};

struct BatchNormAttributes {
  explicit BatchNormAttributes(const Node& node);

  float epsilon;
  double momentum;
  bool is_per_channel;
  bool is_training;
};

}  // namespace loadstone
