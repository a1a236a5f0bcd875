// First the core, softmax(Q x K) x V with its scale and mask. Then the fused node absorbs the scalings and
// Transposes around it, one at a time, so that any mix of them is recognized.
#include <cmath>

#include "ops/shapes.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

using namespace patterns;

// Computed scales become further inputs. A provider can ask for only the first 32 on the host.
constexpr size_t kMostAttentionInputs = 32;

Pattern scaled(const Pattern& value) {
  return one_of({op("Mul", {value, scalar("factor")}), op("Div", {value, scalar("divisor")})});
}

float scale_in(const Match& match) {
  if (match["divisor"] != nullptr) return 1 / match.scalar("divisor");
  return match["factor"] != nullptr ? match.scalar("factor") : 1;
}

// A scale that moves from a factor to the product changes where that overflows and underflows. This range has the usual
// ones: the inverse of a head's size, or of its root.
bool is_usual_scale(float scale) { return std::fabs(scale) >= 0x1p-8F && std::fabs(scale) <= 0x1p8F; }

// Whether the value is computed from shapes and constants alone, within `budget` nodes.
bool comes_from_shapes(const Variable* value, int& budget) {
  if (value == nullptr || value->constant) return true;
  const Node* node = value->producer;
  if (node == nullptr || !node->subgraphs.empty() || --budget < 0) return false;
  return node->is("Shape") || (!node->inputs.empty() && std::ranges::all_of(node->inputs, [&](const Variable* input) {
           return comes_from_shapes(input, budget);
         }));
}

bool make_attention(const Match& match) {
  // The inverse of a divisor may be infinite, or have few digits.
  if (!std::isnormal(scale_in(match))) return false;
  Node attention =
      make_node("Attention", {match["queries"], match["keys"], match["values"]}, {{"scale", scale_in(match)}});
  // MatMul treats vectors differently.
  const auto is_float_matrices = [](const Variable* input) {
    return input->type() == ElementType::Float32 && input->rank() >= 2;
  };
  if (!std::ranges::all_of(attention.inputs, is_float_matrices)) return false;
  if (!match["weights"]->is_last_axis(match.node("weights").attributes.integer("axis", -1))) return false;
  // Constant factors are better served by MatMul, which packs them once.
  if (match["keys"]->constant || match["values"]->constant) return false;
  attention.domain = kFusedDomain;
  if (match["mask"] != nullptr) attention.inputs.push_back(match["mask"]);
  return match.replace_with(std::move(attention));
}

// An attention node whose input `index` is `input`.
Pattern attention_reading(size_t index, const Pattern& input) {
  std::vector<Pattern> inputs = {any("queries"), any("keys"), any("values")};
  inputs[index] = input;
  return fused_op("Attention", inputs);
}

Rule absorb_scale(size_t index) {
  return {message("scale-of-input-{}", index), attention_reading(index, scaled(any("x"))), [index](const Match& match) {
            Node attention = copy_of(match.root());
            const float scale = attention.attributes.get<float>("scale") * scale_in(match);
            attention.inputs[index] = match["x"];
            attention.attributes.set("scale", scale);
            return is_usual_scale(scale) && is_usual_scale(scale_in(match)) && match["x"]->rank() >= 2 &&
                   match.replace_with(std::move(attention));
          }};
}

// PyTorch's exporter computes the scale from the size of a head, in the graph. A scale that is data could have any
// size.
Rule absorb_computed_scale(size_t index) {
  return {message("computed-scale-of-input-{}", index), attention_reading(index, op("Mul", {any("x"), any("factor")})),
          [index](const Match& match) {
            const Hint& factor = match["factor"]->hint;
            if (!factor.sizes_are_fixed || *factor.shape != Shape::filled(factor.shape->rank(), 1) ||
                factor.type != ElementType::Float32 || match["x"]->rank() < std::max<int64_t>(factor.shape->rank(), 2))
              return false;
            int budget = 32;
            if (match.root().inputs.size() >= kMostAttentionInputs || !comes_from_shapes(match["factor"], budget))
              return false;
            Node attention = copy_of(match.root());
            attention.inputs[index] = match["x"];
            attention.inputs.resize(std::max<size_t>(attention.inputs.size(), 4));
            attention.inputs.push_back(match["factor"]);
            return match.replace_with(std::move(attention));
          }};
}

Rule absorb_transpose(size_t index) {
  const Pattern transposed = op("Transpose", {any("x")}).with({"perm"}).named("transposed");
  return {message("transpose-of-input-{}", index), attention_reading(index, transposed), [index](const Match& match) {
            Node attention = copy_of(match.root());
            const std::string name = message("order{}", index);
            Shape order = match.node("transposed").attributes.integers("perm");
            const Shape later = attention.attributes.get_or(name, identity_permutation(order.rank()));
            if (order.rank() < 2 || later.rank() != order.rank()) return false;
            order = permuted(order, later);
            const int64_t last = order.rank() - 1;
            if (order[last] != last && (index == 0 || order[last - 1] != last)) return false;
            attention.inputs[index] = match["x"];
            attention.attributes.set(name, order);
            return match.replace_with(std::move(attention));
          }};
}

bool absorb_output_transpose(const Match& match) {
  Node attention = copy_of(match.node("attention"));
  const Shape order = match.root().attributes.integers("perm");
  if (order.empty() || order.back() != order.rank() - 1 || attention.attributes.has("output_order")) return false;
  attention.attributes.set("output_order", order);
  return match.replace_with(std::move(attention));
}

}  // namespace

RewriteCounts fuse_attention(Graph& graph, const Registry& /*registry*/) {
  const Pattern product = op("MatMul", {any("queries"), any("keys")});
  const Pattern scores = one_of({scaled(product), product});
  const Pattern weights =
      op("Softmax", {one_of({op("Add", {scores, any("mask")}), scores})}).with({"axis"}).named("weights");
  const std::vector<Rule> rules = {
      {"fuse", op("MatMul", {weights, any("values")}), make_attention},
      absorb_scale(0),
      absorb_scale(1),
      absorb_computed_scale(0),
      absorb_computed_scale(1),
      absorb_transpose(0),
      absorb_transpose(1),
      absorb_transpose(2),
      {"transpose-of-output", op("Transpose", {fused_op("Attention", {}).named("attention")}).with({"perm"}),
       absorb_output_transpose},
  };
  return apply_rules(graph, rules);
}

}  // namespace loadstone::passes
