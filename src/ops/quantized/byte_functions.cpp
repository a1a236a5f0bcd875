// Elementwise work from bytes to bytes. ONNX Runtime's QLinear operators are written out between DequantizeLinear and
// QuantizeLinear, and the optimizer puts the two operators here in the place of such chains.
#include <array>

#include "kernels/dispatch.h"
#include "ops/elementwise/broadcasting.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/nn/fused_epilogue.h"
#include "ops/quantized/quantization.h"

namespace loadstone {
namespace {

// Any function of one byte, as the attribute "table" of its 256 results.
class LookUp final : public Operator {
 public:
  explicit LookUp(const Node& node)
      : input_type_(node.attributes.element_type("input_type")), table_(node.attributes.tensor("table")) {}

  void prepare(Planning& plan) const override {
    plan.set_output(0, table_.type(), plan.input(0, {input_type_}).shape());
    plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    const auto* x = context.input(0).data<uint8_t>();
    auto* y = context.output(0).data<uint8_t>();
    context.threads().for_ranges(
        context.input(0).size(), 2, [x, y, table = table_.data<uint8_t>()](int64_t first, int64_t last) {
          std::transform(x + first, x + last, y + first, [=](uint8_t code) { return table[code]; });
        });
  }

 private:
  ElementType input_type_;
  Tensor table_;
};

class QuantizedBinary final : public BroadcastingOperator {
 public:
  explicit QuantizedBinary(const Node& node)
      : BroadcastingOperator(node),
        operation_(static_cast<kernels::Binary>(node.attributes.get<int64_t>("operation"))),
        inputs_{Quantization::stored_in(node.attributes, "a"), Quantization::stored_in(node.attributes, "b")},
        output_(Quantization::stored_in(node.attributes, "y")),
        range_(output_.range(fused_activation_of(node))) {}

  void prepare(Planning& plan) const override {
    for (const int i : {0, 1}) plan.input(i, {inputs_[i].type});
    prepare_output(plan, output_.type);
  }

  void run(Context& context) const override {
    const StridedLoop runs = loop(context);
    runs.for_each_run(context.threads(), 2, [&](const StridedLoop::Offsets& at, int64_t count) {
      const auto source = [&](int i) {
        return kernels::ByteSource{context.input(i).data<uint8_t>() + at[i], runs.step(i), inputs_[i].is_signed(),
                                   inputs_[i].zero_point, inputs_[i].scale};
      };
      kernels::integer_table().combine_bytes(operation_, source(0), source(1), output_.scale, range_,
                                             context.output(0).data<uint8_t>() + at[2], count);
    });
  }

 private:
  kernels::Binary operation_;
  std::array<Quantization, 2> inputs_;
  Quantization output_;
  kernels::ByteRange range_;
};

// The input at `first`, which its scale and zero point follow.
Variable* dequantized(Expansion& e, size_t first) {
  return e("DequantizeLinear", {e.input(first), e.input(first + 1), e.input(first + 2)});
}

// Without a zero point, the result has the type of the input `namesake`.
void give_quantized(Expansion& e, Variable* real, size_t scale, size_t namesake = 0) {
  e.give(e("QuantizeLinear",
           {real, e.input(scale), e.input(scale + 1) != nullptr ? e.input(scale + 1) : e.like(0, e.input(namesake))}));
}

std::string_view float_operator(const Expansion& e) {
  return std::string_view(e.node().op_type).substr(std::size("QLinear") - 1);
}

void expand_qlinear_unary(Expansion& e) {
  give_quantized(e, e(float_operator(e), {dequantized(e, 0)}, e.attributes({"alpha"})), 3);
}

void expand_qlinear_binary(Expansion& e) {
  give_quantized(e, e(float_operator(e), {dequantized(e, 0), dequantized(e, 3)}), 6);
}

void expand_qlinear_softmax(Expansion& e) {
  Variable* real = e("Softmax", {dequantized(e, 0)}, {{"axis", e.attributes().integer("axis", -1)}});
  real->producer->opset = e.attributes().get<int64_t>("opset");
  give_quantized(e, real, 3);
}

void expand_qlinear_concat(Expansion& e) {
  const size_t count = e.node().inputs.size();
  if (count % 3 != 2) fail_graph("it has {} inputs, but needs 2, and 3 for each tensor to join.", count);
  std::vector<Variable*> parts;
  for (size_t first = 2; first < count; first += 3) parts.push_back(dequantized(e, first));
  give_quantized(e, e("Concat", parts, e.attributes({"axis"})), 0, 2);
}

void expand_qlinear_average_pool(Expansion& e) {
  const Shape order = to_channels_last(e.attributes().get<Shape>("kernel_shape").rank() + 2);
  const auto transposed = [&](Variable* value, const Shape& axes) {
    return e.attributes().flag("channels_last", false) ? e("Transpose", {value}, {{"perm", axes}}) : value;
  };
  Variable* pooled = e("AveragePool", {transposed(dequantized(e, 0), inverse_permutation(order))},
                       e.attributes({"auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides"}));
  give_quantized(e, transposed(pooled, order), 3);
}

void expand_qlinear_global_pool(Expansion& e) {
  if (!e.attributes().flag("channels_last", false)) return expand_qlinear_unary(e);
  Variable* spatial = e("Range", {e.integer(1), e("Size", {e("Shape", {e.input(0)}, {{"end", -1}})}), e.integer(1)});
  give_quantized(e, e("ReduceMean", {dequantized(e, 0), spatial}, {{"noop_with_empty_axes", 1}}), 3);
}

void expand_qlinear_where(Expansion& e) {
  give_quantized(e, e("Where", {e.input(0), dequantized(e, 1), dequantized(e, 4)}), 7, 1);
}

}  // namespace

void register_byte_functions(Registry& registry) {
  registry.add<LookUp>("loadstone.LookUp").elementwise();
  registry.add<QuantizedBinary>("loadstone.QuantizedBinary").inputs(2).elementwise();

  const auto unary = [&](std::string_view name, void (*write)(Expansion&)) -> OperatorDefinition& {
    return registry.expand(name, write).inputs(4, 5).optional_inputs({2});
  };
  unary("com.microsoft.QLinearSigmoid", expand_qlinear_unary);
  unary("com.microsoft.QLinearLeakyRelu", expand_qlinear_unary).attributes({"alpha"});
  unary("com.microsoft.QLinearSoftmax", expand_qlinear_softmax).attributes({"axis", "opset"});
  unary("com.microsoft.QLinearAveragePool", expand_qlinear_average_pool)
      .attributes({"auto_pad", "ceil_mode", "channels_last", "count_include_pad", "kernel_shape", "pads", "strides"});
  unary("com.microsoft.QLinearGlobalAveragePool", expand_qlinear_global_pool).attributes({"channels_last"});
  registry.expand("com.microsoft.QLinearAdd", expand_qlinear_binary).inputs(7, 8).optional_inputs({2, 5});
  registry.expand("com.microsoft.QLinearMul", expand_qlinear_binary).inputs(7, 8).optional_inputs({2, 5});
  registry.expand("com.microsoft.QLinearConcat", expand_qlinear_concat)
      .inputs(5, CountRange::kMany)
      .attributes({"axis"});
  registry.expand("com.microsoft.QLinearWhere", expand_qlinear_where).inputs(9);
}

}  // namespace loadstone
