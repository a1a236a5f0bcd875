// Comparisons, boolean operators and Where.
#include "ops/elementwise/logic.h"

#include <array>

#include "ops/character_charge.h"
#include "ops/elementwise/broadcasting.h"
#include "ops/families.h"
#include "ops/numbers.h"

namespace loadstone {
namespace {

// Which outcomes of comparing input 0 with input 1 give true. A NaN has none of them.
struct Outcomes {
  bool less = false;
  bool equal = false;
  bool greater = false;

  // Without branches, so that the compiler can vectorize it.
  template <class T>
  uint8_t hold(const T& a, const T& b) const {
    return static_cast<uint8_t>((int{less} & int{a < b}) | (int{equal} & int{a == b}) | (int{greater} & int{a > b}));
  }
};

class Comparison final : public BroadcastingOperator {
 public:
  Comparison(const Node& node, Outcomes outcomes, TypeSet types)
      : BroadcastingOperator(node), outcomes_(outcomes), types_(types) {}

  void prepare(Planning& plan) const override {
    plan.input(0, types_);
    plan.input_like_first(1);
    prepare_output(plan, ElementType::Bool);
  }

  void run(Context& context) const override {
    dispatch<float, double, int32_t, int64_t, uint64_t, bool, std::string>(context.input(0).type(), [&]<class T>() {
      const StridedLoop runs = loop(context);
      constexpr int64_t kCost = std::is_same_v<T, std::string> ? 256 : 2;
      runs.for_each_run(context.threads(), kCost, [&](const StridedLoop::Offsets& at, int64_t count) {
        const T* a = context.input(0).data<T>() + at[0];
        const T* b = context.input(1).data<T>() + at[1];
        auto* y = context.output(0).data<uint8_t>() + at[2];
        if (runs.step(0) == 0)
          return compare_with_one({outcomes_.greater, outcomes_.equal, outcomes_.less}, b, *a, y, count);
        if (runs.step(1) == 0) return compare_with_one(outcomes_, a, *b, y, count);
        for (int64_t i = 0; i < count; ++i) y[i] = outcomes_.hold(a[i], b[i]);
      });
    });
  }

 private:
  template <class T>
  static void compare_with_one(Outcomes wanted, const T* a, T b, uint8_t* y, int64_t count) {
    for (int64_t i = 0; i < count; ++i) y[i] = wanted.hold(a[i], b);
  }

  Outcomes outcomes_;
  TypeSet types_;
};

// True when the number of true inputs is in a range.
class Connective final : public BroadcastingOperator {
 public:
  Connective(const Node& node, int least, int most) : BroadcastingOperator(node), least_(least), most_(most) {}

  void prepare(Planning& plan) const override {
    plan.input_like_first(1);
    prepare_output(plan, plan.input(0, kBooleans).type());
  }

  void run(Context& context) const override {
    map_pairs(context.threads(), loop(context), context.input(0).data<uint8_t>(), context.input(1).data<uint8_t>(),
              context.output(0).data<bool>(),
              [least = least_, most = most_](uint8_t a, uint8_t b) { return a + b >= least && a + b <= most; });
  }

 private:
  int least_;
  int most_;
};

class Not final : public Operator {
 public:
  void prepare(Planning& plan) const override {
    plan.set_output_like(0, plan.input(0, kBooleans));
    plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    std::ranges::transform(context.input(0).elements<bool>(), context.output(0).data<bool>(), std::logical_not());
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
    dispatch_float(context.input(0).type(), [&]<class T>() {
      std::ranges::transform(context.input(0).elements<T>(), context.output(0).data<bool>(), [&](T x) {
        return std::isnan(x) ? attributes_.nan
                             : std::isinf(x) && (x < 0 ? attributes_.negative_infinity : attributes_.positive_infinity);
      });
    });
  }
};

}  // namespace

void register_logic(Registry& registry) {
  const auto binary = [](OperatorDefinition& definition) {
    definition.inputs(2)
        .elementwise()
        .widens(kNarrowNumbers)
        .upgrade(BroadcastingOperator::upgrade)
        .attributes_before(7, {"axis", "broadcast"});
  };
  binary(registry.add<Comparison>("Equal", Outcomes{.equal = true}, kNumbers | kBooleans | kStrings));
  binary(registry.add<Comparison>("Less", Outcomes{.less = true}, kNumbers));
  binary(registry.add<Comparison>("Greater", Outcomes{.greater = true}, kNumbers));
  binary(registry.add<Comparison>("LessOrEqual", Outcomes{.less = true, .equal = true}, kNumbers).since(12));
  binary(registry.add<Comparison>("GreaterOrEqual", Outcomes{.equal = true, .greater = true}, kNumbers).since(12));
  binary(registry.add<Connective>("And", 2, 2));
  binary(registry.add<Connective>("Or", 1, 2));
  binary(registry.add<Connective>("Xor", 1, 1));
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
