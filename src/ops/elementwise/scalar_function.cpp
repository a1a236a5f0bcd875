#include "ops/elementwise/scalar_function.h"

#include "base/convert.h"
#include "ops/numbers.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

std::optional<kernels::Mapping> mapping_named(std::string_view op_type, double first) {
  using enum kernels::Mapping;
  constexpr std::pair<std::string_view, kernels::Mapping> kMappings[] = {
      {"Acos", Acos},
      {"Acosh", Acosh},
      {"Asin", Asin},
      {"Asinh", Asinh},
      {"Atan", Atan},
      {"Atanh", Atanh},
      {"Ceil", Ceil},
      {"Celu", Celu},
      {"Cosh", Cosh},
      {"Expm1", Expm1},
      {"Floor", Floor},
      {"Log1p", Log1p},
      {"Round", Round},
      {"Shrink", Shrink},
      {"Sign", Sign},
      {"Sinh", Sinh},
      {"Softsign", Softsign},
      {"Tan", Tan},
      {"ThresholdedRelu", ThresholdedRelu},
  };
  for (const auto& [name, mapping] : kMappings) {
    if (name == op_type && (mapping != Celu || (first > 0 && std::isfinite(first)))) return mapping;
  }
  return std::nullopt;
}

}  // namespace

ScalarFunction::ScalarFunction(const Node& node, Function function, TypeSet types, Parameter first, Parameter second)
    : function_(function),
      types_(types),
      first_(node.attributes.real(first.name, first.fallback)),
      second_(node.attributes.real(second.name, second.fallback)) {
  mapping_ = mapping_named(node.op_type, first_);
}

OperatorDefinition& ScalarFunction::add(Registry& registry, std::string_view name, Function function, Parameter first,
                                        Parameter second, TypeSet types) {
  OperatorDefinition& definition = registry.add<ScalarFunction>(name, function, types, first, second);
  for (const Parameter& parameter : {first, second}) {
    if (!parameter.name.empty()) definition.attributes({parameter.name});
  }
  return definition.elementwise().keeps_type().widens(kNarrowNumbers);
}

void ScalarFunction::prepare(Planning& plan) const {
  plan.set_output_like(0, plan.input(0, types_));
  plan.may_overwrite(0);
}

void ScalarFunction::run(Context& context) const {
  if (mapping_ && map_typed(context.threads(), *mapping_, context.input(0), context.output(0), first_, second_)) return;
  constexpr int64_t kCost = 50;
  dispatch_number(context.input(0).type(), [&]<class T>() {
    const T* x = context.input(0).data<T>();
    T* y = context.output(0).data<T>();
    context.threads().for_ranges(context.input(0).size(), kCost, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i)
        y[i] = convert_number<T>(function_(static_cast<double>(x[i]), first_, second_));
    });
  });
}

}  // namespace loadstone
