// Bias, residual and activation, moved into the product before them. That is also their order within it.
#include "ops/nn/fused_epilogue.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

using namespace patterns;

Pattern fused_product() { return one_of({fused_op("MatMul", {}), fused_op("Conv", {})}).named("product"); }

bool is_last_step_open(const Node& product) {
  return product.input(kResidualInput) == nullptr && !has_fused_activation(product);
}

void set_step_input(Node& product, size_t index, Variable* variable) {
  product.inputs.resize(std::max(product.inputs.size(), index + 1));
  product.inputs[index] = variable;
}

// A constant with one value per column, of a rank that broadcasting will not pass on.
bool is_bias_of(const Variable& bias, const Node& product, int64_t product_rank) {
  const int64_t columns = product.constant_input(1)->shape()[product.attributes.flag("transB", false) ? 0 : 1];
  return bias.constant && bias.type() == ElementType::Float32 && bias.rank() >= 1 &&
         bias.rank() <= std::max<int64_t>(product_rank, 1) && bias.constant->size() == columns &&
         bias.constant->shape().back() == columns;
}

// For MatMul and Gemm.
bool make_fused_matmul(const Match& match) {
  const Node& root = match.root();
  if (match["matrix"]->rank() != 2 || root.attributes.flag("transA", false) || root.attributes.real("alpha", 1) != 1)
    return false;
  Node product = make_node("MatMul", {match["x"], match["matrix"]}, {{"transB", root.attributes.integer("transB", 0)}});
  product.domain = kFusedDomain;
  if (Variable* addend = match["addend"]) {
    if (root.attributes.real("beta", 1) != 1) return false;
    set_step_input(product, is_bias_of(*addend, product, 2) ? kBiasInput : kResidualInput, addend);
  }
  return match.replace_with(std::move(product));
}

bool absorb_bias(const Match& match) {
  Node product = copy_of(match.node("product"));
  if (product.input(kBiasInput) != nullptr || !is_last_step_open(product)) return false;
  if (!is_bias_of(*match["bias"], product, match["product"]->rank())) return false;
  set_step_input(product, kBiasInput, match["bias"]);
  return match.replace_with(std::move(product));
}

// Sizes of -1 are not known. Beside one of those, a 1 is most likely there to be broadcast.
bool may_be_equal(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b,
                            [](int64_t x, int64_t y) { return x == y || (std::min(x, y) < 0 && std::max(x, y) != 1); });
}

// The fused node is right for any residual, and faster for one of the product's shape.
bool absorb_residual(const Match& match) {
  Node product = copy_of(match.node("product"));
  const std::optional<Shape>& shape = match["product"]->hint.shape;
  const std::optional<Shape>& other = match["residual"]->hint.shape;
  if (!is_last_step_open(product) || match["residual"]->constant || (shape && other && !may_be_equal(*shape, *other)))
    return false;
  set_step_input(product, kResidualInput, match["residual"]);
  return match.replace_with(std::move(product));
}

}  // namespace

RewriteCounts fuse_biases(Graph& graph, const Registry& /*registry*/) {
  const std::vector<Pattern> factors = {any("x"), weight("matrix")};
  const std::vector<std::string_view> attributes = {"alpha", "beta", "transA", "transB"};
  const std::vector<Rule> rules = {
      {"product",
       one_of({op("MatMul", factors), op("Gemm", factors).with(attributes),
               op("Gemm", {factors[0], factors[1], any("addend")}).with(attributes)}),
       make_fused_matmul},
      {"add", op("Add", {fused_op("MatMul", {}).named("product"), weight("bias")}), absorb_bias},
  };
  return apply_rules(graph, rules);
}

RewriteCounts fuse_residuals(Graph& graph, const Registry& /*registry*/) {
  const std::vector<Rule> rules = {{"add", op("Add", {fused_product(), any("residual")}), absorb_residual}};
  return apply_rules(graph, rules);
}

RewriteCounts fuse_activations(Graph& graph, const Registry& registry) {
  const auto absorb_activation = [&](const Match& match) {
    Node product = copy_of(match.node("product"));
    if (has_fused_activation(product) || !has_float_result(product)) return false;
    const std::optional<kernels::Activation> activation = activation_of(match.root(), registry);
    if (!activation) return false;
    set_fused_activation(product.attributes, *activation);
    return match.replace_with(std::move(product));
  };
  const Pattern product =
      one_of({fused_product(),
              one_of({fused_op("IntegerMatMul", {}), fused_op("IntegerConv", {}), fused_op("ConvTranspose", {})})
                  .named("product")});
  const std::vector<Rule> rules = {{"absorb", op("", {product}).open(), absorb_activation}};
  return apply_rules(graph, rules);
}

std::optional<kernels::Activation> activation_of(const Node& node, const Registry& registry) {
  const OperatorDefinition& definition = registry.at(node);
  return definition.create && definition.is_elementwise ? definition.create(node)->as_activation() : std::nullopt;
}

}  // namespace loadstone::passes
