// The fused layers that ONNX Runtime's optimizers save. They are taken apart, and our own passes fuse them again.
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// The attribute "activation" names an operator. `parameters` are its attributes, and for Clip its two bounds.
Variable* activated(Expansion& e, Variable* value, const Attributes& parameters) {
  const std::initializer_list<std::string_view> known = {"Relu",        "Sigmoid",   "Tanh",     "LeakyRelu",
                                                         "HardSigmoid", "HardSwish", "Clip",     "Elu",
                                                         "Selu",        "Softplus",  "Softsign", "ThresholdedRelu"};
  if (e.attributes().get_or<std::string>("activation", "").empty()) return value;
  const std::string_view name = known.begin()[e.attributes().choice<size_t>("activation", known)];
  if (name != "Clip") return e(name, {value}, parameters);
  if (!parameters.has("alpha") || !parameters.has("beta"))
    fail_graph("the activation Clip needs 2 parameters, but has {}.", parameters.entries().size());
  return e("Clip",
           {value, e.like(parameters.get<float>("alpha"), value), e.like(parameters.get<float>("beta"), value)});
}

void expand_fused_conv(Expansion& e) {
  Variable* conv = e("Conv", {e.input(0), e.input(1), e.input(2)},
                     e.attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  const std::vector<float> listed = e.attributes().reals("activation_params");
  Attributes parameters;
  if (!listed.empty()) parameters.set("alpha", listed[0]);
  if (listed.size() > 1)
    parameters.set(e.attributes().get_or<std::string>("activation", "") == "Selu" ? "gamma" : "beta", listed[1]);
  e.give(activated(e, e.plus(conv, e.input(3)), parameters));
}

void expand_fused_gemm(Expansion& e) {
  Attributes parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (e.attributes().has("activation_" + name)) parameters.set(name, e.attributes().get<float>("activation_" + name));
  }
  e.give(activated(e, e("Gemm", e.node().inputs, e.attributes({"alpha", "beta", "transA", "transB"})), parameters));
}

void expand_fused_matmul(Expansion& e) {
  const auto factor = [&](size_t input, const std::string& letter) {
    const Attributes moves = {{"batch", e.attributes().integer("transBatch" + letter, 0)},
                              {"matrix", e.attributes().integer("trans" + letter, 0)}};
    return moves.flag("batch", false) || moves.flag("matrix", false)
               ? e("loadstone.TransposeMatrices", {e.input(input)}, moves)
               : e.input(input);
  };
  Variable* product = e("MatMul", {factor(0, "A"), factor(1, "B")});
  const float alpha = e.attributes().real("alpha", 1);
  e.give(alpha != 1 ? e("Mul", {product, e.like(alpha, product)}) : product);
}

Variable* as_channels_first(Expansion& e, Variable* image) {
  return e("Transpose", {image}, {{"perm", Shape{0, 3, 1, 2}}});
}

Variable* as_channels_last(Expansion& e, Variable* image) {
  return e("Transpose", {image}, {{"perm", to_channels_last(4)}});
}

// The filters have their channels last too.
void expand_nhwc_conv(Expansion& e) {
  Variable* filters = as_channels_first(e, e.input(1));
  e.give(as_channels_last(e, e("Conv", {as_channels_first(e, e.input(0)), filters, e.input(2)}, e.attributes())));
}

// The scale and bias may be float32 where the image is float16.
void expand_activated_group_norm(Expansion& e) {
  enum Input { kImage, kScale, kBias, kSkip, kSkipBias };
  const bool channels_last = e.attributes().flag("channels_last", true);
  Variable* sum = e.input(kImage);
  if (e.input(kSkip) != nullptr) {
    if (!channels_last) fail_graph("it must have its channels last.");
    // A skip for each item and channel may lack the axes between them.
    Variable* padded = e("Concat", {e.sizes_of(e.input(kSkip), 0, -1), e.integers({1, 1})}, {{"axis", 0}});
    Variable* skip =
        e.reshape(e.input(kSkip), {e("Gather", {padded, e.integers({0, 1, 2})}), e.sizes_of(e.input(kSkip), -1)});
    sum = e("Add", {e.plus(sum, e.input(kSkipBias)), skip});
    e.give(1, sum);
  }
  Variable* result =
      e("GroupNormalization",
        {e.widen(channels_last ? as_channels_first(e, sum) : sum), e.widen(e.input(kScale)), e.widen(e.input(kBias))},
        {{"num_groups", e.attributes().bounded("groups", std::nullopt, 1)},
         {"epsilon", e.attributes().real("epsilon", 1e-5F)}});
  if (e.attributes().bounded("activation", std::nullopt, 0, 1) == 1) result = e("Swish", {result});
  result = e("CastLike", {result, sum});
  e.give(channels_last ? as_channels_last(e, result) : result);
}

void expand_bias_split_gelu(Expansion& e) {
  const std::vector<Variable*> halves = e.several(2, "Split", {e("Add", {e.input(0), e.input(1)})}, {{"axis", -1}});
  e.give(e("Mul", {halves[0], e("Gelu", {halves[1]})}));
}

}  // namespace

void register_fused_forms(Registry& registry) {
  registry.expand("com.microsoft.FusedConv", expand_fused_conv)
      .inputs(2, 4)
      .attributes(
          {"activation", "activation_params", "auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
  registry.expand("com.microsoft.FusedGemm", expand_fused_gemm)
      .inputs(2, 3)
      .attributes({"activation", "activation_alpha", "activation_beta", "activation_gamma", "alpha", "beta", "transA",
                   "transB"});
  registry.expand("com.microsoft.FusedMatMul", expand_fused_matmul)
      .inputs(2)
      .attributes({"alpha", "transA", "transB", "transBatchA", "transBatchB"});
  registry.expand("com.microsoft.TransposeMatMul", expand_fused_matmul)
      .inputs(2)
      .attributes({"alpha", "transA", "transB"});

  // ONNX Runtime has these only on GPUs.
  registry.expand("com.microsoft.NhwcConv", expand_nhwc_conv)
      .inputs(2, 3)
      .attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
  registry.expand("com.microsoft.GroupNorm", expand_activated_group_norm)
      .inputs(3)
      .attributes({"activation", "channels_last", "epsilon", "groups"});
  registry.expand("com.microsoft.SkipGroupNorm", expand_activated_group_norm)
      .inputs(4, 5)
      .outputs(1, 2)
      .attributes({"activation", "channels_last", "epsilon", "groups"});
  registry.expand("com.microsoft.BiasSplitGelu", expand_bias_split_gelu).inputs(2);
  registry
      .expand("com.microsoft.BiasAdd", [](Expansion& e) { e.give(e.plus(e.plus(e.input(0), e.input(1)), e.input(2))); })
      .inputs(3);
  registry
      .expand("com.microsoft.GemmFastGelu",
              [](Expansion& e) {
                e.become("com.microsoft.FastGelu", {e("MatMul", {e.input(0), e.input(1)}), e.input(2)}, {});
              })
      .inputs(2, 3);
}

}  // namespace loadstone
