// ONNX Runtime's operators for batches without their padding, which its optimizer writes for GPUs. The tokens get their
// padding back for the attention, and lose it after.
#include <cmath>

#include "ops/expansion.h"
#include "ops/families.h"

namespace loadstone {
namespace {

// `offsets` is [batch][length], and lists where each token lies in a padded batch, and then where the padding does.
Variable* places_of(Expansion& e, Variable* tokens, Variable* offsets) {
  Variable* all = e("Reshape", {e.cast(offsets, ElementType::Int64), e.integers({-1})});
  return e("Slice", {all, e.integers({0}), e.sizes_of(tokens, 0, 1)});
}

Variable* with_padding(Expansion& e, Variable* tokens, Variable* offsets) {
  if (tokens == nullptr) return nullptr;
  Variable* features = e.sizes_of(tokens, 1);
  Variable* shape = e("Concat", {e.unsqueeze(e("Size", {offsets}), {0}), features}, {{"axis", 0}});
  Variable* rows = e(
      "ScatterND", {e("Expand", {e.like(0, tokens), shape}), e.unsqueeze(places_of(e, tokens, offsets), {1}), tokens});
  return e.reshape(rows, {e("Shape", {offsets}), features});
}

Variable* without_padding(Expansion& e, Variable* padded, Variable* places) {
  return e("Gather", {e("Flatten", {padded}, {{"axis", 2}}), places});
}

void expand_remove_padding(Expansion& e) {
  Variable* lengths = e.input(1);
  Variable* is_token =
      e("Less", {e.count_to(e.size_of(e.input(0), 1)), e.unsqueeze(e.cast(lengths, ElementType::Int64), {1})});
  Variable* all = e.count_to(e("Size", {is_token}));
  const auto where = [&](Variable* flags) { return e("Compress", {all, e("Reshape", {flags, e.integers({-1})})}); };
  Variable* places = where(is_token);
  e.give(without_padding(e, e.input(0), places));
  Variable* offsets = e("Concat", {places, where(e("Not", {is_token}))}, {{"axis", 0}});
  e.give(1, e.cast(e("Reshape", {offsets, e("Shape", {is_token})}), ElementType::Int32));
  e.give(2, e("Pad", {e("CumSum", {lengths, e.integer(0)}), e.integers({1, 0})}));
  e.give(3, e("ReduceMax", {lengths}));
}

// The last three inputs are the offsets, the running sum of the lengths, and the scores' bias.
void attend_with_padding(Expansion& e, std::vector<Variable*> inputs, size_t offsets_input) {
  Variable* offsets = e.input(offsets_input);
  Variable* ends = e.input(offsets_input + 1);
  Variable* lengths = e("Sub", {e("Slice", {ends, e.integers({1}), e.integers({INT64_MAX})}),
                                e("Slice", {ends, e.integers({0}), e.integers({-1})})});
  const bool projects = e.node().op_type == "PackedAttention";
  inputs.push_back(lengths);
  if (projects) inputs.push_back(nullptr);
  inputs.push_back(e.input(offsets_input + 2));
  Attributes attributes = e.attributes();
  attributes.set("mask_filter_value", -INFINITY);
  Variable* padded = e(projects ? "com.microsoft.Attention" : "com.microsoft.MultiHeadAttention", inputs, attributes);
  e.give(without_padding(e, padded, places_of(e, e.input(0), offsets)));
}

void expand_packed_attention(Expansion& e) {
  attend_with_padding(e, {with_padding(e, e.input(0), e.input(3)), e.input(1), e.input(2)}, 3);
}

void expand_packed_multi_head_attention(Expansion& e) {
  const auto padded = [&](size_t input) { return with_padding(e, e.input(input), e.input(4)); };
  attend_with_padding(e, {padded(0), padded(1), padded(2), e.input(3)}, 4);
}

// T5's bias: near keys have a bucket each, and far ones share buckets that grow with the distance.
void expand_relative_position_bias(Expansion& e) {
  const auto counted = [&](size_t input) { return e.count_to(e.cast(e.input(input), ElementType::Int64)); };
  const auto real = [&](Variable* value) { return e.cast(value, ElementType::Float64); };
  Variable* distance = e("Sub", {e.unsqueeze(counted(1), {1}), counted(2)});
  Variable* buckets = e.size_of(e.input(0), 0);
  Variable* first = e.integer(0);
  if (e.attributes().flag("is_bidirectional", false)) {
    buckets = e("Div", {buckets, e.integer(2)});
    first = e("Where", {e("Less", {distance, first}), buckets, first});
    distance = e("Abs", {distance});
  }
  Variable* exact = e("Div", {buckets, e.integer(2)});
  const auto growth = [&](Variable* value) {
    return e("Log", {e("Div", {real(e("Max", {value, exact})), real(exact)})});
  };
  Variable* share =
      e("Div", {growth(distance), growth(e.integer(e.attributes().bounded("max_distance", std::nullopt, 1)))});
  // The addend keeps rounding from moving a distance that starts a bucket into the one before.
  Variable* further = e("Add", {e("Mul", {share, real(e("Sub", {buckets, exact}))}), e.like(1e-9, share)});
  Variable* bucket = e("Add", {e("Clip", {distance, e.integer(0), exact}), e.cast(further, ElementType::Int64)});
  bucket = e("Add", {first, e("Min", {bucket, e("Sub", {buckets, e.integer(1)})})});
  // The table is declared as [bucket][head], but lies as [head][bucket].
  Variable* table = e.reshape(e.input(0), {e.integers({1}), e.sizes_of(e.input(0), 1), e.sizes_of(e.input(0), 0, 1)});
  e.give(e("Gather", {table, bucket}, {{"axis", 2}}));
}

void expand_gated_relative_position_bias(Expansion& e) {
  enum Input { kQuery, kQueryBias, kPositionBias, kWeights, kBias, kFactor, kOffsets };
  Variable* query =
      e.input(kOffsets) != nullptr ? with_padding(e, e.input(kQuery), e.input(kOffsets)) : e.input(kQuery);
  Variable* heads = e("Reshape", {e("Add", {query, e.input(kQueryBias)}),
                                  e.integers({0, 0, e.attributes().bounded("num_heads", std::nullopt, 1), -1})});
  Variable* projected =
      e("Add",
        {e("MatMul", {e("Transpose", {heads}, {{"perm", Shape{0, 2, 1, 3}}}), e.input(kWeights)}), e.input(kBias)});
  std::vector<Variable*> gates = e.several(2, "Split", {projected}, {{"axis", -1}});
  for (Variable*& gate : gates) gate = e("Sigmoid", {e("ReduceSum", {gate, e.integers({-1})})});
  Variable* inner = e("Sub", {e("Mul", {gates[1], e.input(kFactor)}), e.like(1, query)});
  e.give(e("Mul", {e("Add", {e("Mul", {gates[0], inner}), e.like(2, query)}), e.input(kPositionBias)}));
}

}  // namespace

void register_packed_attention(Registry& registry) {
  registry.expand("com.microsoft.RemovePadding", expand_remove_padding).inputs(2).outputs(1, 4);
  registry.expand("com.microsoft.RestorePadding", [](Expansion& e) { e.give(with_padding(e, e.input(0), e.input(1))); })
      .inputs(2);
  registry.expand("com.microsoft.PackedAttention", expand_packed_attention)
      .inputs(5, 6)
      .attributes({"num_heads", "qkv_hidden_sizes", "scale"});
  registry.expand("com.microsoft.PackedMultiHeadAttention", expand_packed_multi_head_attention)
      .inputs(6, 7)
      .optional_inputs({1, 2, 3})
      .attributes({"mask_filter_value", "num_heads", "scale"});
  registry.expand("com.microsoft.RelativePositionBias", expand_relative_position_bias)
      .inputs(3)
      .attributes({"is_bidirectional", "max_distance"});
  registry.expand("com.microsoft.GatedRelativePositionBias", expand_gated_relative_position_bias)
      .inputs(6, 7)
      .attributes({"num_heads"});
}

}  // namespace loadstone
