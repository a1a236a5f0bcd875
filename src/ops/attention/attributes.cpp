#include "ops/attention/attributes.h"

namespace loadstone {
namespace {

// In ONNX Runtime's operators, but not in the standard's, 0 asks for the default.
std::optional<double> attention_scale_of(const Node& node) {
  const float scale = node.attributes.real("scale", 0);
  return scale != 0 || (node.is("Attention") && node.attributes.has("scale")) ? std::optional(scale) : std::nullopt;
}

}  // namespace

FusedAttentionAttributes::FusedAttentionAttributes(const Node& node)
    : scale(node.attributes.get<float>("scale")),
      input_orders{node.attributes.integers("order0"), node.attributes.integers("order1"),
                   node.attributes.integers("order2")},
      output_order(node.attributes.integers("output_order")) {}

StandardAttentionAttributes::StandardAttentionAttributes(const Node& node)
    : query_heads(node.attributes.bounded("q_num_heads", 0, 1)),
      key_heads(node.attributes.bounded("kv_num_heads", 0, 1)),
      scale(attention_scale_of(node)),
      softcap(node.attributes.real("softcap", 0)),
      score_mode(node.attributes.bounded("qk_matmul_output_mode", 0, 0, 3)),
      left_window(node.attributes.bounded("left_window_size", -1, -1, INT64_MAX)),
      right_window(node.attributes.flag("is_causal", false)
                       ? 0
                       : node.attributes.bounded("right_window_size", -1, -1, INT64_MAX)) {}

MultiHeadAttributes::MultiHeadAttributes(const Node& node)
    : heads(node.attributes.bounded("num_heads", std::nullopt, 1)),
      scale(attention_scale_of(node)),
      masked_score(node.attributes.real("mask_filter_value", -10000)),
      is_causal(node.attributes.flag("unidirectional", false)) {}

GroupQueryAttributes::GroupQueryAttributes(const Node& node)
    : heads(node.attributes.bounded("num_heads", std::nullopt, 1)),
      key_heads(node.attributes.bounded("kv_num_heads", std::nullopt, 1)),
      scale(attention_scale_of(node)),
      softcap(node.attributes.real("softcap", 0)),
      window(node.attributes.bounded("local_window_size", -1, -1)),
      is_causal(node.attributes.flag("causal", true)),
      slides(node.attributes.flag("sliding_window_cache", false)),
      rotates(node.attributes.flag("do_rotary", false)),
      interleaved(node.attributes.flag("rotary_interleaved", false)),
      has_smooth_softmax(node.attributes.integer("smooth_softmax", 0) == 1),
      gives_weights(node.attributes.bounded("qk_output", 0, 0, 2) == 2),
      norm_epsilons{node.attributes.real("q_norm_epsilon", node.attributes.real("qk_norm_epsilon", 1e-6F)),
                    node.attributes.real("k_norm_epsilon", node.attributes.real("qk_norm_epsilon", 1e-6F))} {}

RotaryAttributes::RotaryAttributes(const Node& node)
    : is_standard(node.domain.empty()),
      cosines_input(is_standard ? 1 : 2),
      positions_input(is_standard ? 3 : 1),
      heads(node.attributes.bounded("num_heads", 0, 0)),
      rotated_features(node.attributes.bounded("rotary_embedding_dim", 0, 0)),
      interleaved(node.attributes.flag("interleaved", false)) {}

}  // namespace loadstone
