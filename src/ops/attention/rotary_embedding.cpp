// The standard's RotaryEmbedding, and ONNX Runtime's, which orders its inputs differently.
#include "ops/attention/heads.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class RotaryEmbedding final : public OperatorWith<RotaryAttributes> {
 public:
  explicit RotaryEmbedding(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    plan.input(0, kHalves | kFloat32);
    const Tensor& cosines = plan.input_like_first(attributes_.cosines_input);
    require_rank(cosines, "cos_cache", plan.has_input(attributes_.positions_input) ? 2 : 3);
    require_shape(plan.input_like_first(attributes_.cosines_input + 1), "sin_cache", cosines.shape());
    const Shape shape = heads_of(plan, plan.input_operand(0)).shape;
    const int64_t rotated = attributes_.rotated_features != 0 ? attributes_.rotated_features : shape.back();
    if (rotated % 2 != 0 || rotated > shape.back() || cosines.shape().back() < rotated / 2) {
      fail_argument("{} features cannot be rotated in heads of {}, with a cos_cache of {}.", rotated, shape.back(),
                    cosines);
    }
    const Shape tokens = {shape[Heads::kBatch], shape[Heads::kPosition]};
    if (!plan.has_input(attributes_.positions_input)) {
      require_shape(cosines, "cos_cache", joined(tokens, {cosines.shape().back()}));
    } else if (const Tensor& positions = plan.input(attributes_.positions_input, {ElementType::Int64});
               !is_offset(positions)) {
      require_broadcasts_to(positions, "position_ids", tokens);
    }
    plan.set_output_like(0, plan.input(0));
    if (std::ranges::count(plan.inputs(), plan.inputs()[0]) == 1) plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    const Heads input = heads_of(context, context.input_operand(0));
    const Heads output = heads_of(context, context.output_operand(0));
    const Shape tokens = {input.shape[Heads::kBatch], input.shape[Heads::kPosition]};
    const Rotation rotation = {
        (attributes_.rotated_features != 0 ? attributes_.rotated_features : input.shape.back()) / 2,
        attributes_.interleaved};
    const Tensor* positions = context.optional_input(attributes_.positions_input);
    const Shape strides =
        positions != nullptr && !is_offset(*positions) ? broadcast_strides(positions->shape(), 2) : Shape{};
    context.threads().for_ranges(
        tokens.element_count(), 2 * input.shape[Heads::kHead] * input.shape.back(), [&](int64_t first, int64_t last) {
          for (int64_t token = first; token < last; ++token) {
            const int64_t item = token / tokens[1];
            const int64_t step = token % tokens[1];
            const int64_t position = positions == nullptr ? token
                                     : strides.empty() ? wrapping_add(*positions->data<int64_t>(), step)
                                                       : positions->data<int64_t>()[offset_of(token, tokens, strides)];
            const float* cosines = angles_at(context.input(attributes_.cosines_input), position);
            const float* sines = angles_at(context.input(attributes_.cosines_input + 1), position);
            for (int64_t head = 0; head < input.shape[Heads::kHead]; ++head) {
              rotation.apply(input.at<float>(item, head, step), cosines, sines, output.at<float>(item, head, step),
                             input.shape.back());
            }
          }
        });
  }

 private:
  bool is_offset(const Tensor& positions) const { return is_first_position_alone(positions, attributes_.is_standard); }

  Heads heads_of(const Operands& operands, const Operand& operand) const {
    return Heads::of(operand, "the input",
                     rotary_head_count(attributes_.heads, attributes_.is_standard, operand.tensor,
                                       operands.input(attributes_.cosines_input)));
  }
};

// Each token has a time, a row and a column, and each angle takes one of the three as its position.
void expand_multimodal_rotary(Expansion& e) {
  constexpr int64_t kMostPairs = 1 << 16;
  const Shape sections = e.attributes().get<Shape>("mrope_section");
  if (sections.rank() != 3 || std::ranges::any_of(sections, [](int64_t size) { return size < 0 || size > kMostPairs; }))
    fail_graph("mrope_section is {}, but must be three sizes of up to {}.", sections, kMostPairs);
  const bool alternates = e.attributes().bounded("mrope_layout", 0, 0, 1) == 1;
  Shape streams;
  for (int64_t i = 0; i < sections[0] + sections[1] + sections[2]; ++i) {
    const int64_t section = i < sections[0] ? 0 : i < sections[0] + sections[1] ? 1 : 2;
    streams.push_back(!alternates ? section : i < 3 * sections[i % 3] ? i % 3 : 0);
  }
  Variable* positions =
      e("Gather", {e("Transpose", {e.input(1)}, {{"perm", Shape{1, 2, 0}}}), e.integers(streams)}, {{"axis", 2}});
  Variable* tokens = e("Flatten", {positions}, {{"axis", 2}});
  const auto angles = [&](size_t table) {
    Variable* rows = e("GatherElements", {e.input(table), tokens});
    const float scale = e.attributes().real("scale", 1);
    return scale != 1 ? e("Mul", {rows, e.like(scale, rows)}) : rows;
  };
  Variable* rows = e("Reshape", {e.count_to(e.size_of(tokens, 0)), e.sizes_of(positions, 0, 2)});
  e.become("com.microsoft.RotaryEmbedding", {e.input(0), rows, angles(2), angles(3)},
           e.attributes({"interleaved", "num_heads", "rotary_embedding_dim"}));
}

}  // namespace

void register_rotary_embedding(Registry& registry) {
  registry.add<RotaryEmbedding>("RotaryEmbedding")
      .since(23)
      .inputs(3, 4)
      .keeps_type()
      .widens(kHalves)
      .attributes({"interleaved", "num_heads", "rotary_embedding_dim"});
  registry.add<RotaryEmbedding>("com.microsoft.RotaryEmbedding")
      .inputs(4)
      .keeps_type()
      .widens(kHalves)
      .attributes({"interleaved", "is_packed_batching", "num_heads", "rotary_embedding_dim", "scale"});
  registry.expand("com.microsoft.MRotaryEmbedding", expand_multimodal_rotary)
      .inputs(4)
      .attributes({"interleaved", "is_packed_batching", "mrope_layout", "mrope_section", "num_heads",
                   "rotary_embedding_dim", "scale"});
}

}  // namespace loadstone
