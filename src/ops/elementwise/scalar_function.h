#pragma once

#include "kernels/typed_table.h"
#include "ops/registry.h"

namespace loadstone {

// A function of one element that no node is fused with. Where it has no typed kernel, it is computed in double.
class ScalarFunction final : public Operator {
 public:
  using Function = double (*)(double x, double first, double second);

  // An attribute that the function takes. Without a name, the value is fixed.
  struct Parameter {
    std::string_view name;
    float fallback;
  };

  ScalarFunction(const Node& node, Function function, TypeSet types, Parameter first, Parameter second);

  static OperatorDefinition& add(Registry& registry, std::string_view name, Function function, Parameter first = {},
                                 Parameter second = {}, TypeSet types = kFloats);

  void prepare(Planning& plan) const override;
  void run(Context& context) const override;

 private:
  Function function_;
  std::optional<kernels::Mapping> mapping_;
  TypeSet types_;
  double first_;
  double second_;
};

}  // namespace loadstone
