// Comparisons, boolean operators and Where.
#include "ops/elementwise/logic.h"

#include <array>

#include "ops/character_charge.h"
#include "ops/elementwise/broadcasting.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

using kernels::Pairwise;

// An operation that gives bools. One that is `mirrored` takes its inputs the other way round.
class Predicate final : public BroadcastingOperator {
 public:
  Predicate(const Node& node, Pairwise operation, TypeSet types, bool mirrored)
      : BroadcastingOperator(node), operation_(operation), types_(types), mirrored_(mirrored) {}

  void prepare(Planning& plan) const override {
    plan.input(0, types_);
    plan.input_like_first(1);
    prepare_output(plan, ElementType::Bool);
  }

  void run(Context& context) const override {
    const Tensor& a = context.input(0);
    const Tensor& b = context.input(1);
    if (a.type() == ElementType::String) return compare_strings(context);
    const kernels::PairLoop kernel = kernels::typed_table().pairwise(operation_, a.type());
    for_each_dense_run(
        context.threads(), loop(context), std::array{&a, &b}, context.output(0),
        [&](const void* const* x, void* y, int64_t count) { kernel(x[mirrored_], x[!mirrored_], y, count); });
  }

 private:
  void compare_strings(const Context& context) const {
    constexpr int64_t kCost = 256;
    const StridedLoop runs = loop(context);
    runs.for_each_run(context.threads(), kCost, [&](const StridedLoop::Offsets& at, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        context.output(0).data<bool>()[at[2] + i] = context.input(0).data<std::string>()[at[0] + i * runs.step(0)] ==
                                                    context.input(1).data<std::string>()[at[1] + i * runs.step(1)];
      }
    });
  }

  Pairwise operation_;
  TypeSet types_;
  bool mirrored_;
};

class Not final : public Operator {
 public:
  void prepare(Planning& plan) const override {
    plan.set_output_like(0, plan.input(0, kBooleans));
    plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    map_typed(context.threads(), kernels::Mapping::Not, context.input(0), context.output(0),
              std::array<uint8_t, 2>().data());
  }
};

class Where final : public Operator {
 public:
  void prepare(Planning& plan) const override {
    const Tensor& chosen = plan.input(1, kNumbers | kBooleans | kComplex | kStrings);
    const Tensor& other = plan.input(2, {chosen.type()});
    plan.set_output(0, chosen.type(),
                    broadcast(plan.input(0, kBooleans).shape(), broadcast(chosen.shape(), other.shape())));
  }

  void run(Context& context) const override {
    const Tensor& output = context.output(0);
    CharacterCharge charge;
    for (const int i : {1, 2}) charge.add_whole(context.input(i), output.size() / context.input(i).size());
    const auto strides = [&](int input) { return broadcast_strides(context.input(input).shape(), output.rank()); };
    const StridedLoop loop(output.shape(), {strides(0), strides(1), strides(2), strides_of(output.shape())});
    if (const kernels::SelectLoop select = kernels::typed_table().select(bits_of(output.type()) / 8);
        select != nullptr && !kStrings.has(output.type())) {
      return for_each_dense_run(
          context.threads(), loop, std::array{&context.input(0), &context.input(1), &context.input(2)},
          context.output(0), [=](const void* const* x, void* y, int64_t count) { select(x[0], x[1], x[2], y, count); });
    }
    dispatch_by_size(output.type(), [&]<class T>() {
      loop.for_each_run(context.threads(), 4, [&](const StridedLoop::Offsets& at, int64_t count) {
        const bool* condition = context.input(0).data<bool>() + at[0];
        const T* chosen = context.input(1).data<T>() + at[1];
        const T* other = context.input(2).data<T>() + at[2];
        T* result = context.output(0).data<T>() + at[3];
        const std::array<int64_t, 3> steps = {loop.step(0), loop.step(1), loop.step(2)};
        for (int64_t i = 0; i < count; ++i)
          result[i] = condition[i * steps[0]] ? chosen[i * steps[1]] : other[i * steps[2]];
      });
    });
  }
};

// IsNaN and IsInf.
class IsSpecial final : public OperatorWith<SpecialValues> {
 public:
  explicit IsSpecial(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    plan.set_output(0, ElementType::Bool, plan.input(0, kFloats | kByteFloats).shape());
  }

  void run(Context& context) const override {
    // NaN equals nothing.
    map_typed(context.threads(), attributes_.nan ? kernels::Mapping::IsNaN : kernels::Mapping::IsEither,
              context.input(0), context.output(0), attributes_.negative_infinity ? -HUGE_VAL : NAN,
              attributes_.positive_infinity ? HUGE_VAL : NAN);
  }
};

}  // namespace

void register_logic(Registry& registry) {
  const auto add = [&](std::string_view name, Pairwise operation, TypeSet types,
                       bool mirrored = false) -> OperatorDefinition& {
    return registry.add<Predicate>(name, operation, types, mirrored)
        .inputs(2)
        .elementwise()
        .widens(kHalves)
        .upgrade(BroadcastingOperator::upgrade)
        .attributes_before(7, {"axis", "broadcast"});
  };
  add("Equal", Pairwise::Equal, kNumbers | kBooleans | kStrings);
  add("Less", Pairwise::Less, kNumbers);
  add("Greater", Pairwise::Less, kNumbers, true);
  add("LessOrEqual", Pairwise::AtMost, kNumbers).since(12);
  add("GreaterOrEqual", Pairwise::AtMost, kNumbers, true).since(12);
  add("And", Pairwise::And, kBooleans);
  add("Or", Pairwise::Or, kBooleans);
  add("Xor", Pairwise::Xor, kBooleans);
  registry.add<Not>("Not").elementwise();
  registry.add<Where>("Where").since(9).inputs(3).elementwise().keeps_type(1);
  registry.add<IsSpecial>("IsNaN").since(9).elementwise().widens(kHalves | kByteFloats);
  registry.add<IsSpecial>("IsInf")
      .since(10)
      .elementwise()
      .widens(kHalves | kByteFloats)
      .attributes({"detect_negative", "detect_positive"});
}

}  // namespace loadstone
