// Each QuantizeLinear joins the node before it, so that the floats between two quantized nodes never exist.
#include <array>
#include <cmath>
#include <numeric>

#include "ops/evaluate.h"
#include "ops/nn/fused_epilogue.h"
#include "ops/quantized/integer_epilogue.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"
#include "optimize/quantized_values.h"

namespace loadstone::passes {
namespace {

using namespace patterns;

Pattern quantized(const Pattern& value) { return op("QuantizeLinear", {value}).open(); }

// The value, perhaps after a node named "clamp".
Pattern perhaps_clamped(const Pattern& value) { return one_of({value, op("", {value}).open().named("clamp")}); }

// Gives the node the bounds of "clamp". Returns false if that is some other function.
bool take_bounds(const Match& match, const Registry& registry, Node& node) {
  if (match["clamp"] == nullptr) return true;
  const std::optional<kernels::Activation> activation = activation_of(match.node("clamp"), registry);
  if (!activation || activation->function != kernels::Unary::Clamp || has_fused_activation(node) ||
      !(activation->alpha <= activation->beta))
    return false;
  set_fused_activation(node.attributes, *activation);
  return true;
}

bool has_at_most_bits(float value, int bits) {
  int exponent = 0;
  const float digits = std::ldexp(std::frexp(value, &exponent), bits);
  return value != 0 && std::rint(digits) == digits;
}

// The fused node divides its scales and bias by `unit`, in place of each result. That must not overflow. It also
// rounds, which would break ties at random where scales as simple as 1 or 3/8 keep the product exact.
bool can_divide_scales(const Node& product, float unit) {
  const auto floats_of = [&](size_t input) {
    Constant* constant = product.constant_input(input);
    return constant != nullptr && constant->type() == ElementType::Float32 ? constant->tensor().elements<float>()
                                                                           : std::span<const float>();
  };
  const std::span<const float> left = floats_of(kLeftScale);
  const std::span<const float> right = floats_of(kRightScale);
  const Variable* bias = product.input(kIntegerBias);
  if (left.size() != 1 || right.empty() || (bias != nullptr && !bias->constant)) return false;
  constexpr int kSimpleBits = 8;
  const float factor = product.attributes.real("alpha", 1) * left[0];
  const bool may_break_ties = has_at_most_bits(factor, kSimpleBits) && !has_at_most_bits(unit, 1);
  const auto stays_finite = [&](float value) { return std::fabs(value / unit) < kLargestMergedScale; };
  return std::ranges::all_of(floats_of(kIntegerBias), stays_finite) && std::ranges::all_of(right, [&](float scale) {
           return stays_finite(factor * scale) && !(may_break_ties && has_at_most_bits(scale, kSimpleBits));
         });
}

bool absorb_quantizer(const Match& match, const Registry& registry) {
  const std::optional<Quantization> output = quantization_of(&match.root());
  Node product = copy_of(match.node("product"));
  if (!output || !has_float_result(product) || has_fused_activation(product) ||
      !can_divide_scales(product, output->scale) || !take_bounds(match, registry, product))
    return false;
  product.inputs.resize(kIntegerInputCount);
  product.inputs[kOutputScale] = match.root().inputs[1];
  product.inputs[kOutputZeroPoint] =
      match.graph().add_constant("zero point", Tensor::of<int32_t>({}, {output->zero_point}).cast(output->type));
  return match.replace_with(std::move(product));
}

bool make_quantized_binary(const Match& match, const Registry& registry) {
  const std::array<const Node*, 3> maps = {dequantizer_of(match["a"]), dequantizer_of(match["b"]), &match.root()};
  if (!std::ranges::all_of(maps, [](const Node* map) { return quantization_of(map).has_value(); })) return false;
  const Node& real = match.node("binary");
  const kernels::Binary operation = real.is("Add")   ? kernels::Binary::Add
                                    : real.is("Sub") ? kernels::Binary::Sub
                                                     : kernels::Binary::Mul;
  Node binary = make_node("QuantizedBinary", {maps[0]->inputs[0], maps[1]->inputs[0]},
                          {{"operation", static_cast<int64_t>(operation)}});
  binary.domain = kFusedDomain;
  inherit_name(binary, real);
  for (size_t i = 0; i < maps.size(); ++i)
    quantization_of(maps[i])->store_in(binary.attributes, std::string(1, "aby"[i]));
  return take_bounds(match, registry, binary) && match.replace_with(std::move(binary));
}

// For DequantizeLinear, perhaps a function of each element, and QuantizeLinear: runs them on every byte.
bool make_look_up(const Match& match, const Registry& registry) {
  const Node* first = dequantizer_of(match["x"]);
  const std::optional<Quantization> input = quantization_of(first);
  const std::optional<Quantization> output = quantization_of(&match.root());
  if (!input || !output) return false;
  const Node* function = match["function"] != nullptr ? &match.node("function") : nullptr;
  if (function == nullptr && input == output) return match.replace_with(first->inputs[0]);
  if (function != nullptr) {
    const auto is_scalar = [](const Variable* other) {
      return other == nullptr || (other->constant && other->rank() == 0);
    };
    if (!registry.at(*function).is_elementwise ||
        !std::all_of(function->inputs.begin() + 1, function->inputs.end(), is_scalar))
      return false;
  }

  Tensor table(input->type, {256});
  std::iota(table.data<uint8_t>(), table.data<uint8_t>() + table.size(), uint8_t{0});
  for (const Node* node : {first, function, static_cast<const Node*>(&match.root())}) {
    if (node == nullptr) continue;
    const std::vector<Tensor> results = evaluate(*node, registry.at(*node), SIZE_MAX, Threads(), &table);
    if (results.empty()) return false;
    table = results[0];
  }
  Node look_up = make_node("LookUp", {first->inputs[0]},
                           {{"input_type", static_cast<int64_t>(input->type)}, {"table", make_constant(table)}});
  look_up.domain = kFusedDomain;
  return match.replace_with(std::move(look_up));
}

// Whether each output element is one of the data's, chosen in a way that rounding cannot change.
bool only_selects(const Node& node) {
  constexpr std::array<std::string_view, 13> kSelectors = {
      "Concat", "DepthToSpace", "Expand",  "Flatten", "Gather",    "MaxPool",  "Reshape",
      "Slice",  "SpaceToDepth", "Squeeze", "Tile",    "Transpose", "Unsqueeze"};
  if (node.is("Resize")) {
    return node.attributes.get_or<std::string>("mode", "nearest") == "nearest" &&
           node.attributes.get_or<std::string>("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  }
  return node.outputs.size() == 1 && std::ranges::count(kSelectors, node.op_type) > 0;
}

// Quantizing before such a node brings the QuantizeLinear next to the DequantizeLinear.
bool move_quantizer_up(const Match& match) {
  if (!only_selects(match.node("selector")) || !quantization_of(&match.root())) return false;
  Node selector = copy_of(match.node("selector"));
  const std::span<Variable*> data =
      std::span(selector.inputs).first(selector.is("Concat") ? selector.inputs.size() : 1);
  if (!std::ranges::all_of(data,
                           [](const Variable* input) { return quantization_of(dequantizer_of(input)).has_value(); }))
    return false;
  for (Variable*& input : data) {
    Node quantizer = copy_of(match.root());
    quantizer.inputs[0] = input;
    Variable* bytes = match.graph().add_variable(input->name);
    bytes->hint = {quantization_of(&match.root())->type, input->hint.shape};
    quantizer.outputs = {input = bytes};
    match.graph().insert(std::move(quantizer), &match.root());
  }
  return match.replace_with(std::move(selector));
}

}  // namespace

RewriteCounts absorb_quantizers(Graph& graph, const Registry& registry) {
  const auto with_registry = [&](bool (*rewrite)(const Match&, const Registry&)) {
    return [&registry, rewrite](const Match& match) { return rewrite(match, registry); };
  };
  const Pattern product = one_of({fused_op("IntegerMatMul", {}), fused_op("IntegerConv", {})}).named("product");
  const std::vector<Pattern> pair = {any("a"), any("b")};
  const Pattern binary = one_of({op("Add", pair), op("Sub", pair), op("Mul", pair)}).named("binary");
  const std::vector<Rule> rules = {
      {"product", quantized(perhaps_clamped(product)), with_registry(absorb_quantizer)},
      {"binary", quantized(perhaps_clamped(binary)), with_registry(make_quantized_binary)},
      {"look-up", quantized(one_of({any("x"), op("", {any("x")}).open().named("function")})),
       with_registry(make_look_up)},
      {"move-up", quantized(op("", {}).open().named("selector")), move_quantizer_up},
  };
  return apply_rules(graph, rules);
}

}  // namespace loadstone::passes
