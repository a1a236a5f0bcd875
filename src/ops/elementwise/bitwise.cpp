#include "ops/elementwise/broadcasting.h"
#include "ops/families.h"
#include "ops/numbers.h"

namespace loadstone {
namespace {

// A count outside the type's width shifts everything out. The narrower types come out right when they are widened.
template <class T>
T shift_bits(T value, T count, bool left) {
  constexpr T kWidth = sizeof(T) * 8;
  if (wrapping(count) < kWidth) return left ? static_cast<T>(wrapping(value) << count) : value >> count;
  return left || std::is_unsigned_v<T> ? 0 : value >> (kWidth - 1);
}

class Bitwise final : public BroadcastingOperator {
 public:
  enum class Kind { And, Or, Xor, Shift };

  Bitwise(const Node& node, Kind kind)
      : BroadcastingOperator(node), kind_(kind), left_(node.attributes.choice<bool>("direction", {"RIGHT", "LEFT"})) {
    if (kind == Kind::Shift) node.attributes.get<std::string>("direction");
  }

  void prepare(Planning& plan) const override {
    plan.input_like_first(1);
    prepare_output(plan, plan.input(0, kIntegers).type());
  }

  void run(Context& context) const override {
    dispatch<int32_t, int64_t, uint64_t>(context.input(0).type(), [&]<class T>() {
      map_pairs(context.threads(), loop(context), context.input(0).data<T>(), context.input(1).data<T>(),
                context.output(0).data<T>(), [kind = kind_, left = left_](T a, T b) -> T {
                  switch (kind) {
                    case Kind::And: return a & b;
                    case Kind::Or: return a | b;
                    case Kind::Xor: return a ^ b;
                    default: return shift_bits(a, b, left);
                  }
                });
    });
  }

 private:
  Kind kind_;
  bool left_;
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
  const auto binary = [&](std::string_view name, int64_t opset, Bitwise::Kind kind) -> OperatorDefinition& {
    return registry.add<Bitwise>(name, kind).since(opset).inputs(2).elementwise().keeps_type().widens(kNarrowNumbers);
  };
  binary("BitwiseAnd", 18, Bitwise::Kind::And);
  binary("BitwiseOr", 18, Bitwise::Kind::Or);
  binary("BitwiseXor", 18, Bitwise::Kind::Xor);
  binary("BitShift", 11, Bitwise::Kind::Shift).attributes({"direction"});
  registry.add<BitwiseNot>("BitwiseNot").since(18).elementwise().keeps_type();
}

}  // namespace loadstone
