// ONNX Runtime's mixtures of experts. Each token goes through the two-layer networks that its router scores highest.
#include <bit>
#include <cmath>
#include <numeric>

#include "base/copy.h"
#include "kernels/dispatch.h"
#include "ops/families.h"
#include "ops/nn/expert_layer.h"
#include "ops/numbers.h"
#include "ops/scratch.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

ExpertLayer quantized_layer(const Attributes& attributes, int number) {
  const int64_t bits =
      attributes.integer(message("fc{}_expert_weight_bits", number + 1), attributes.integer("expert_weight_bits", 4));
  const int64_t block_size = attributes.bounded("block_size", 0, 0, 1 << 20);
  if (bits != 2 && bits != 4 && bits != 8) fail_graph("its weights have {} bits, but must have 2, 4 or 8.", bits);
  if (block_size != 0 && (block_size < 16 || !std::has_single_bit(static_cast<uint64_t>(block_size))))
    fail_graph("block_size is {}, but must be a power of two from 16 on.", block_size);
  if (attributes.get_or<std::string>("quant_type", "int") != "int" || attributes.integer("weights_prepacked", 0) == 1)
    fail_graph("its weights are in a format for GPUs. Export it with integer weights that are not prepacked.");
  return {{.weights = 2 + 3 * number, .bias = 4 + 3 * number, .scales = 3 + 3 * number, .zero_points = 11 + number},
          static_cast<int>(bits),
          block_size};
}

class MixtureOfExperts final : public Operator {
 public:
  MixtureOfExperts(const Node& node, bool is_quantized)
      : chosen_(node.attributes.bounded("k", 1, 1)),
        function_(node.attributes.choice<Function>("activation_type",
                                                   {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"})),
        fusion_(function_ >= Function::SwiGlu ? static_cast<Fusion>(node.attributes.bounded("swiglu_fusion", 0, 0, 2))
                                              : Fusion::None),
        // Without weights of their own, QMoE takes the softmax of the chosen scores alone.
        normalizes_(node.attributes.flag("normalize_routing_weights", false) ||
                    (is_quantized && node.input(kMixingWeights) == nullptr)),
        mixes_sparsely_(node.attributes.flag("use_sparse_mixer", false)),
        limits_result_(node.attributes.flag("swiglu_limit_after_activation", false)),
        alpha_(node.attributes.real("activation_alpha", 1)),
        beta_(node.attributes.real("activation_beta", 0)),
        limit_(function_ == Function::SwiGlu ? node.attributes.real("swiglu_limit", INFINITY) : INFINITY) {
    for (const int number : {0, 1, 2})
      layers_.push_back(is_quantized ? quantized_layer(node.attributes, number)
                                     : ExpertLayer({2 + 2 * number, 3 + 2 * number}, 0, 0));
    const bool has_third = node.input(is_quantized ? 8 : 6) != nullptr;
    if (function_ >= Function::SwiGlu && (fusion_ == Fusion::None) != has_third)
      fail_graph("a gated activation needs either swiglu_fusion or fc3_experts_weights.");
    if (node.inputs.size() > kMixingWeights + 1) fail_graph("it has scales that only formats for GPUs take.");
  }

  void pack(Packing& packing) override {
    for (ExpertLayer& layer : layers_) layer.pack(packing);
  }

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kHalves | kFloat32), "the input", 2, 3);
    require_rank(plan.input_like_first(1), "router_probs", 2);
    const Sizes sizes = sizes_of(plan);
    require_shape(plan.input(1), "router_probs", {sizes.tokens, sizes.experts});
    if (plan.has_input(kMixingWeights))
      require_shape(plan.input_like_first(kMixingWeights), "router_weights", plan.input(1).shape());
    if (chosen_ > sizes.experts) fail_argument("k is {}, but there are {} experts.", chosen_, sizes.experts);
    layers_[0].check(plan, sizes.experts, fusion_ != Fusion::None ? 2 * sizes.inner : sizes.inner, sizes.features);
    layers_[1].check(plan, sizes.experts, sizes.features, sizes.inner);
    if (layers_[2].is_given(plan)) layers_[2].check(plan, sizes.experts, sizes.inner, sizes.features);
    plan.set_output_like(0, plan.input(0));
    Scratch scratch;
    buffers_in(scratch, sizes);
    int64_t most = 0;
    for (const ExpertLayer& layer : layers_)
      most = std::max(most, layer.is_given(plan) ? layer.scratch_size(plan, sizes.batch()) : 0);
    scratch.take<float>(most);
    scratch.reserve_in(plan);
  }

  void run(Context& context) const override {
    const Sizes sizes = sizes_of(context);
    Scratch scratch(context);
    const Buffers buffers = buffers_in(scratch, sizes);
    float* for_kernels = scratch.take<float>(0);
    for (int64_t token = 0; token < sizes.tokens; ++token) route(context, sizes, token, buffers);
    Route* const end = buffers.routes + sizes.tokens * chosen_;
    std::sort(buffers.routes, end, [](const Route& a, const Route& b) {
      return std::pair(a.expert, a.token) < std::pair(b.expert, b.token);
    });
    std::array<ExpertLayer::Packed, 3> packed;
    for (size_t i = 0; i < packed.size(); ++i) {
      if (layers_[i].is_given(context)) packed[i] = layers_[i].packed(context);
    }
    fill_with_zeros(context.output(0));
    for (const Route* first = buffers.routes; first != end;) {
      context.threads().throw_if_cancelled();
      int64_t rows = 0;
      for (; rows < sizes.batch() && first + rows != end && first[rows].expert == first->expert; ++rows)
        std::copy_n(context.input(0).data<float>() + first[rows].token * sizes.features, sizes.features,
                    buffers.rows + rows * sizes.features);
      const auto apply = [&](size_t layer, const float* left, float* result) {
        layers_[layer].apply(context, packed[layer], first->expert, left, rows, result, for_kernels);
      };
      apply(0, buffers.rows, fusion_ != Fusion::None ? buffers.fused : buffers.gates);
      if (layers_[2].is_given(context)) apply(2, buffers.rows, buffers.linear);
      if (fusion_ != Fusion::None) separate(buffers, rows, sizes.inner);
      activate(buffers.gates, fusion_ != Fusion::None || layers_[2].is_given(context) ? buffers.linear : nullptr,
               rows * sizes.inner);
      apply(1, buffers.gates, buffers.rows);
      for (const float* row = buffers.rows; rows > 0; --rows, ++first, row += sizes.features) {
        float* sum = context.output(0).data<float>() + first->token * sizes.features;
        for (int64_t i = 0; i < sizes.features; ++i) sum[i] += first->weight * row[i];
      }
    }
  }

 private:
  static constexpr int kMixingWeights = 14;
  enum class Function { Relu, Gelu, Silu, Identity, SquaredRelu, SwiGlu, GeGlu };
  enum class Fusion { None, Interleaved, Halves };

  struct Sizes {
    int64_t tokens, features, experts, inner;

    // An expert takes this many tokens at a time, which makes reading its weights a small part of the work.
    int64_t batch() const { return std::min<int64_t>(tokens, 256); }
  };

  struct Route {
    int64_t expert, token;
    float weight;
  };

  struct Buffers {
    Route* routes;
    int64_t* ranking;
    float *rows, *fused, *gates, *linear;
  };

  Sizes sizes_of(const Operands& operands) const {
    const Shape& shape = operands.input(0).shape();
    return {shape.product(0, shape.rank() - 1), shape.back(), operands.input(1).shape()[1], layers_[1].depth(operands)};
  }

  Buffers buffers_in(Scratch& scratch, const Sizes& sizes) const {
    const int64_t inner = sizes.batch() * sizes.inner;
    return {scratch.take<Route>(sizes.tokens * chosen_),
            scratch.take<int64_t>(sizes.experts),
            scratch.take<float>(sizes.batch() * sizes.features),
            scratch.take<float>(2 * inner),
            scratch.take<float>(inner),
            scratch.take<float>(inner)};
  }

  void route(const Context& context, const Sizes& sizes, int64_t token, const Buffers& buffers) const {
    const float* scores = context.input(1).data<float>() + token * sizes.experts;
    int64_t* ranking = buffers.ranking;
    std::iota(ranking, ranking + sizes.experts, 0);
    std::partial_sort(ranking, ranking + chosen_, ranking + sizes.experts, [&](int64_t a, int64_t b) {
      return sorts_before(scores[b], scores[a]) || (!sorts_before(scores[a], scores[b]) && a > b);
    });
    const bool has_weights = context.has_input(kMixingWeights);
    const auto weight_of = [&](int64_t rank) {
      return has_weights ? context.input(kMixingWeights).data<float>()[token * sizes.experts + ranking[rank]]
                         : std::exp(scores[ranking[rank]] - scores[ranking[0]]);
    };
    const double total =
        has_weights && !normalizes_ ? 1 : sum_of_terms(normalizes_ ? chosen_ : sizes.experts, weight_of);
    for (int64_t rank = 0; rank < chosen_; ++rank) {
      const double weight = mixes_sparsely_ ? sparse_weight(scores, {ranking + rank, ranking + sizes.experts})
                            : total != 0    ? weight_of(rank) / total
                                            : 0;
      buffers.routes[token * chosen_ + rank] = {ranking[rank], token, static_cast<float>(weight)};
    }
  }

  // Phi-3.5's: the first expert's share of a softmax over those whose scores are within 2% of its own.
  static double sparse_weight(const float* scores, std::span<const int64_t> experts) {
    const float best = scores[experts[0]];
    return 1 / sum_of_terms(std::ssize(experts), [&](int64_t i) {
             const float score = scores[experts[i]];
             return (best - score) / std::max(std::fabs(score), best) > 0.02F ? 0 : std::exp(score - best);
           });
  }

  void separate(const Buffers& buffers, int64_t rows, int64_t inner) const {
    const bool interleaved = fusion_ == Fusion::Interleaved;
    for (int64_t row = 0; row < rows; ++row) {
      const float* fused = buffers.fused + 2 * row * inner;
      for (int64_t i = 0; i < inner; ++i) {
        buffers.gates[row * inner + i] = fused[interleaved ? 2 * i : i];
        buffers.linear[row * inner + i] = fused[interleaved ? 2 * i + 1 : inner + i];
      }
    }
  }

  // `linear` may be null.
  void activate(float* gates, const float* linear, int64_t count) const {
    using kernels::Unary;
    const auto map = [&](kernels::Activation activation) {
      kernels::table().unary(activation, {gates, 0}, {gates, 0, 1, count});
    };
    const kernels::Activation limit = {Unary::Clamp, -INFINITY, limit_};
    switch (function_) {
      case Function::Identity: break;
      case Function::Relu: map({Unary::Clamp, 0, INFINITY}); break;
      case Function::Silu: map({Unary::Swish, 1}); break;
      case Function::Gelu:
      case Function::GeGlu: map({Unary::GeluTanh}); break;
      case Function::SquaredRelu:
        map({Unary::Clamp, 0, INFINITY});
        map({Unary::Square});
        break;
      case Function::SwiGlu:
        if (!limits_result_) map(limit);
        map({Unary::Swish, alpha_});
        if (limits_result_) map(limit);
    }
    const float offset = function_ == Function::SwiGlu ? beta_ : 0;
    for (int64_t i = 0; i < count && linear != nullptr; ++i)
      gates[i] *= minimum(maximum(linear[i], -limit_), limit_) + offset;
  }

  int64_t chosen_;
  Function function_;
  Fusion fusion_;
  bool normalizes_;
  bool mixes_sparsely_;
  bool limits_result_;
  float alpha_;
  float beta_;
  float limit_;
  std::vector<ExpertLayer> layers_;  // The third, if given, makes what the first one's activation multiplies.
};

}  // namespace

void register_experts(Registry& registry) {
  const auto add = [&](std::string_view name, bool is_quantized) -> OperatorDefinition& {
    return registry.add<MixtureOfExperts>(name, is_quantized)
        .keeps_type()
        .widens(kHalves)
        .attributes({"activation_alpha", "activation_beta", "activation_type", "k", "normalize_routing_weights",
                     "swiglu_fusion", "swiglu_limit", "swiglu_limit_after_activation", "use_sparse_mixer"});
  };
  add("com.microsoft.MoE", false).inputs(5, 8).optional_inputs({3});
  add("com.microsoft.QMoE", true)
      .inputs(7, 21)
      .optional_inputs({4})
      .attributes({"accuracy_level", "block_size", "expert_weight_bits", "fc1_expert_weight_bits",
                   "fc2_expert_weight_bits", "fc3_expert_weight_bits", "quant_type", "weights_prepacked"});
}

}  // namespace loadstone
