#include "ops/elementwise/broadcasting.h"
#include "ops/families.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

using kernels::Pairwise;

class Bitwise final : public BroadcastingOperator {
 public:
  Bitwise(const Node& node, Pairwise operation) : BroadcastingOperator(node), operation_(operation) {
    if (operation != Pairwise::ShiftRight) return;
    node.attributes.get<std::string>("direction");
    if (node.attributes.choice<bool>("direction", {"RIGHT", "LEFT"})) operation_ = Pairwise::ShiftLeft;
  }

  void prepare(Planning& plan) const override {
    plan.input_like_first(1);
    prepare_output(plan, plan.input(0, kIntegers).type());
  }

  void run(Context& context) const override {
    map_typed_pairs(context.threads(), loop(context), operation_, context.input(0), context.input(1),
                    context.output(0));
  }

 private:
  Pairwise operation_;
};

class BitwiseNot final : public Operator {
 public:
  void prepare(Planning& plan) const override {
    plan.set_output_like(0, plan.input(0, kIntegers));
    plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    std::transform(input.data(), input.data() + input.byte_size(), context.output(0).data(), std::bit_not());
  }
};

}  // namespace

void register_bitwise(Registry& registry) {
  const auto binary = [&](std::string_view name, int64_t opset, Pairwise operation) -> OperatorDefinition& {
    return registry.add<Bitwise>(name, operation).since(opset).inputs(2).elementwise().keeps_type();
  };
  binary("BitwiseAnd", 18, Pairwise::And);
  binary("BitwiseOr", 18, Pairwise::Or);
  binary("BitwiseXor", 18, Pairwise::Xor);
  binary("BitShift", 11, Pairwise::ShiftRight).attributes({"direction"});
  registry.add<BitwiseNot>("BitwiseNot").since(18).elementwise().keeps_type();
}

}  // namespace loadstone
