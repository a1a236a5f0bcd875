#include "gpu/kernels/passes.h"
#include "ops/elementwise/chain.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/modulo.h"

namespace loadstone::gpu {
namespace {

// Over the node's first `inputs` inputs.
Kernel mapping(std::vector<MapStep> steps, size_t inputs) {
  return [steps = std::move(steps), inputs](KernelContext& context) {
    std::vector<View> views;
    for (int i = 0; std::cmp_less(i, inputs); ++i) views.push_back(input_view(context, i));
    map_any(context, views, steps, output_view(context, 0));
  };
}

Kernel load_activation(LoadContext& load) { return mapping({step_of(*load.op.as_activation(), 0)}, 1); }

// For any number of inputs.
Kernel load_fold(LoadContext& load) {
  const int count = narrow(std::ssize(load.node.inputs));
  std::vector<MapStep> steps;
  for (int i = 1; i < count; ++i)
    steps.push_back(step_of(load.op.as_binary().value_or(kernels::Binary::Add), i == 1 ? 0 : ~(i - 2), i));
  return mapping(steps, load.node.inputs.size());
}

Kernel load_chain(LoadContext& load) {
  std::vector<MapStep> steps;
  for (const ChainStep& step : attributes_of<ChainAttributes>(load.op).steps) {
    steps.push_back(step.operation ? step_of(*step.operation, step.first, step.second)
                                   : step_of(step.activation, step.first));
  }
  return mapping(steps, load.node.inputs.size());
}

void clip_to_inputs(KernelContext& context) {
  std::vector<View> inputs = {input_view(context, 0)};
  std::vector<MapStep> steps;
  for (const int bound : {1, 2}) {
    if (!context.has_input(bound)) continue;
    const int done = narrow(std::ssize(steps));
    steps.push_back({bound == 1 ? shader::kMax : shader::kMin, {done == 0 ? 0 : ~0, done + 1}});
    inputs.push_back(View::dense(context.input_memory(bound), {}));
  }
  map_any(context, inputs, steps, output_view(context, 0));
}

Kernel load_clip(LoadContext& load) {
  const bool is_activation = load.op.as_activation() && !kDeviceIntegers.has(load.node.inputs[0]->type());
  return is_activation ? load_activation(load) : Kernel(clip_to_inputs);
}

std::string refusal_of_clip(const Node& node, const Operator& /*op*/) {
  const auto is_integer = [](const Variable* input) { return kDeviceIntegers.has(input->type()); };
  const std::vector<Variable*> given = node.reads();
  return is_integer(given.front()) != is_integer(given.back()) ? "it clips integers to floats" : "";
}

Kernel load_modulo(LoadContext& load) {
  return mapping(
      {{dynamic_cast<const ModuloOperator&>(load.op).truncates() ? shader::kRemainder : shader::kModulo, {0, 1}}}, 2);
}

// Storing a number rounds it to the output's type.
void cast(KernelContext& context) {
  std::vector<MapStep> steps;
  if (context.outputs()[0]->tensor.type() == ElementType::Bool) steps.push_back({shader::kToBool});
  map_any(context, {input_view(context, 0)}, steps, output_view(context, 0));
}

Kernel load_is_infinite(LoadContext& load) {
  const auto& found = attributes_of<SpecialValues>(load.op);
  return mapping(
      {{shader::kIsInfinite, {}, found.negative_infinity ? 1.0F : 0.0F, found.positive_infinity ? 1.0F : 0.0F}}, 1);
}

std::string refusal_of_operands(const Node& node, const Operator& op) {
  const auto* broadcasting = dynamic_cast<const BroadcastingOperator*>(&op);
  if (broadcasting != nullptr && !broadcasting->broadcasts_as_usual()) return "it broadcasts as before opset 7";
  const size_t most = kDeviceIntegers.has(node.inputs[0]->type()) ? shader::kMostIntegerInputs : shader::kMostMapSteps;
  return node.inputs.size() > most ? message("it has over {} inputs", most) : "";
}

}  // namespace

void add_elementwise_kernels(KernelSet& kernels) {
  for (const char* name : {"Cos", "Elu", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Log", "Mish",
                           "Reciprocal", "Selu", "Sigmoid", "Sin", "Softplus", "Sqrt", "Swish", "Tanh"})
    kernels.add(name, load_activation);
  for (const char* name : {"Abs", "Neg", "Relu"}) kernels.add(name, load_activation).also_for(kDeviceIntegers);
  for (const char* name : {"Add", "Div", "Max", "Min", "Mul", "Sub", "Sum"})
    kernels.add(name, load_fold).also_for(kDeviceIntegers).unless(refusal_of_operands);
  kernels.add("PRelu", load_fold).unless(refusal_of_operands);
  kernels.add("Mod", load_modulo).only_for(kDeviceIntegers).unless(refusal_of_operands);

  const auto add = [&](std::string_view name, const std::vector<MapStep>& steps) -> KernelDefinition& {
    return kernels.add(name, [steps](LoadContext& load) { return mapping(steps, load.node.inputs.size()); })
        .unless(refusal_of_operands);
  };
  add("BitwiseAnd", {{shader::kBitAnd, {0, 1}}}).only_for(kDeviceIntegers);
  add("BitwiseOr", {{shader::kBitOr, {0, 1}}}).only_for(kDeviceIntegers);
  add("BitwiseXor", {{shader::kBitXor, {0, 1}}}).only_for(kDeviceIntegers);
  add("BitwiseNot", {{shader::kBitNot}}).only_for(kDeviceIntegers);
  add("Atan", {{shader::kAtan}});
  add("Ceil", {{shader::kCeil}});
  add("Floor", {{shader::kFloor}});
  add("Round", {{shader::kRound}});
  add("Sign", {{shader::kSign}}).also_for(kDeviceIntegers);
  add("Softsign", {{shader::kAbs}, {shader::kAffine, {~0}, 1, 1}, {shader::kDiv, {0, ~1}}});
  add("Mean", {{shader::kMeanOfInputs}});
  add("Pow", {{shader::kPow, {0, 1}}});
  add("Equal", {{shader::kEqual, {0, 1}}}).also_for(kDeviceIntegers);
  add("Less", {{shader::kLess, {0, 1}}}).also_for(kDeviceIntegers);
  add("Greater", {{shader::kLess, {1, 0}}}).also_for(kDeviceIntegers);
  add("LessOrEqual", {{shader::kLessOrEqual, {0, 1}}}).also_for(kDeviceIntegers);
  add("GreaterOrEqual", {{shader::kLessOrEqual, {1, 0}}}).also_for(kDeviceIntegers);
  add("And", {{shader::kMul, {0, 1}}});
  add("Or", {{shader::kMax, {0, 1}}});
  add("Xor", {{shader::kSub, {0, 1}}, {shader::kAbs, {~0}}});
  add("Not", {{shader::kAffine, {}, -1, 1}});
  add("Where", {{shader::kWhere, {0, 1, 2}}}).also_for(kDeviceIntegers);
  add("IsNaN", {{shader::kIsNan}});
  kernels.add("IsInf", load_is_infinite);
  kernels.add("Clip", load_clip).also_for(kDeviceIntegers).unless(refusal_of_clip);
  for (const char* name : {"Cast", "CastLike", "loadstone.Widen"})
    kernels.add(name, [](LoadContext&) { return cast; }).also_for(kDeviceIntegers).with_role(Claim::Role::Converts);
  kernels.add("loadstone.Chain", load_chain);
}

}  // namespace loadstone::gpu
