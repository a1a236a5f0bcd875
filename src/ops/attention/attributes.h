// The attributes of the attention operators, parsed and checked, for every provider.
#pragma once

#include <array>
#include <optional>

#include "graph/graph.h"

namespace loadstone {

// The optimizer's own attention. Each order is that of a Transpose which it has absorbed, or empty.
struct FusedAttentionAttributes {
  explicit FusedAttentionAttributes(const Node& node);

  float scale;
  std::array<Shape, 3> input_orders;
  Shape output_order;
};

// In each of the next three, a scale that is left out is one over the root of the head size.
struct StandardAttentionAttributes {
  explicit StandardAttentionAttributes(const Node& node);

  int64_t query_heads;
  int64_t key_heads;
  std::optional<double> scale;
  float softcap;
  int64_t score_mode;
  // How many keys a query sees on each side of its own position. Negative means all.
  int64_t left_window;
  int64_t right_window;
};

struct MultiHeadAttributes {
  explicit MultiHeadAttributes(const Node& node);

  int64_t heads;
  std::optional<double> scale;
  float masked_score;
  bool is_causal;
};

struct GroupQueryAttributes {
  explicit GroupQueryAttributes(const Node& node);

  int64_t heads;
  int64_t key_heads;
  std::optional<double> scale;
  float softcap;
  int64_t window;  // Negative means all keys.
  bool is_causal;
  bool slides;  // The cache holds only the latest positions.
  bool rotates;
  bool interleaved;
  bool has_smooth_softmax;
  bool gives_weights;                  // Otherwise output 3 is the scores before the softmax.
  std::array<float, 2> norm_epsilons;  // For the queries and the keys.
};

struct RotaryAttributes {
  explicit RotaryAttributes(const Node& node);

  bool is_standard;   // Otherwise it is ONNX Runtime's, whose inputs have another order.
  int cosines_input;  // The sines are the next.
  int positions_input;
  int64_t heads;
  int64_t rotated_features;  // 0 means all.
  bool interleaved;
};

}  // namespace loadstone
