// The fused products that ONNX Runtime's optimizer saves. They are taken apart, and our own passes fuse them again.
#include "ops/expansion.h"
#include "ops/families.h"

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
}

}  // namespace loadstone
