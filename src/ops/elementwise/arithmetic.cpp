#include <cmath>

#include "base/convert.h"
#include "base/copy.h"
#include "kernels/dispatch.h"
#include "ops/elementwise/modulo.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

using kernels::Binary;

// Integers round toward zero.
template <class T>
T divide_numbers(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) fail_argument("the integer {} is divided by zero.", a);
    // The least integer divided by -1 overflows, which traps.
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return wrapping_subtract(T{0}, a);
  }
  return a / b;
}

// Views 0, 1 and 2 of the loop are a, b and y.
void apply_arithmetic(const Threads& threads, const StridedLoop& loop, Binary operation, const Tensor& a,
                      const Tensor& b, Tensor& y) {
  if (a.type() == ElementType::Float32) {
    return map_float_pairs(threads, loop, operation, a.data<float>(), b.data<float>(), y.data<float>());
  }
  static_assert(static_cast<int>(Binary::Min) == static_cast<int>(kernels::Pairwise::Min));
  if (operation != Binary::PRelu && (operation != Binary::Div || a.type() == ElementType::Float64))
    return map_typed_pairs(threads, loop, static_cast<kernels::Pairwise>(operation), a, b, y);
  dispatch<double, int32_t, int64_t, uint64_t>(a.type(), [&]<class T>() {
    const auto map = [&](const auto& function) {
      map_pairs(threads, loop, a.data<T>(), b.data<T>(), y.data<T>(), function);
    };
    if (operation == Binary::Div) return map([](T left, T right) { return divide_numbers(left, right); });
    map([](T x, T slope) { return x > 0 ? x : wrapping_multiply(x, slope); });
  });
}

class Arithmetic final : public BroadcastingOperator {
 public:
  Arithmetic(const Node& node, Binary operation)
      : BroadcastingOperator(node, operation == Binary::PRelu), operation_(operation) {}

  // Before opset 7, a vector of slopes went along the channels.
  static void upgrade_prelu(Graph& /*graph*/, Node& node) {
    if (node.opset < 7) node.attributes.set("axis", int64_t{1});
  }

  void prepare(Planning& plan) const override {
    plan.input_like_first(1);
    prepare_output(plan, plan.input(0, kNumbers).type());
  }

  void run(Context& context) const override {
    apply_arithmetic(context.threads(), loop(context), operation_, context.input(0), context.input(1),
                     context.output(0));
  }

  std::optional<Binary> as_binary() const override { return if_broadcasts_as_usual(operation_); }

 private:
  Binary operation_;
};

// Exact, where going through double would not be.
template <class T>
T integer_power(T base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? integer_power(base, exponent & 1) : 0;
  T result = 1;
  for (; exponent > 0; exponent >>= 1, base = wrapping_multiply(base, base)) {
    if ((exponent & 1) != 0) result = wrapping_multiply(result, base);
  }
  return result;
}

class Pow final : public BroadcastingOperator {
 public:
  explicit Pow(const Node& node) : BroadcastingOperator(node) {
    Constant* exponent = node.constant_input(1);
    squares_ = exponent != nullptr && exponent->size() == 1 && kNumbers.has(exponent->type()) &&
               exponent->shape().rank() <= std::max<int64_t>(node.inputs[0]->rank(), 0) &&
               *exponent->tensor().cast(ElementType::Float64).data<double>() == 2;
  }

  std::optional<kernels::Activation> as_activation() const override {
    return squares_ ? std::optional(kernels::Activation{kernels::Unary::Square}) : std::nullopt;
  }

  void prepare(Planning& plan) const override {
    plan.input(1, kNumbers);
    prepare_output(plan, plan.input(0, kFloats | kIndexTypes).type());
  }

  void run(Context& context) const override {
    const Tensor& base = context.input(0);
    const Tensor& exponent = context.input(1);
    if (base.type() == ElementType::Float32 && exponent.type() == ElementType::Float32) return run_float32(context);
    dispatch<float, double, int32_t, int64_t>(base.type(), [&]<class T>() {
      const auto map = [&]<class Exponent>(T (*function)(T, Exponent)) {
        const Tensor exponents = exponent.cast(kElementTypeOf<Exponent>);
        map_pairs(context.threads(), loop(context), base.data<T>(), exponents.data<Exponent>(),
                  context.output(0).data<T>(), function);
      };
      if constexpr (std::is_integral_v<T>) {
        if (kIntegers.has(exponent.type())) return map(integer_power<T>);
      }
      map(+[](T x, double power) { return convert_number<T>(std::pow(static_cast<double>(x), power)); });
    });
  }

 private:
  void run_float32(Context& context) const {
    const Tensor& exponent = context.input(1);
    const auto map = [&](const auto& function) {
      map_pairs(context.threads(), loop(context), context.input(0).data<float>(), exponent.data<float>(),
                context.output(0).data<float>(), function);
    };
    const float only = exponent.size() == 1 ? *exponent.data<float>() : 0;
    if (only == 2) return map_floats(context, {kernels::Unary::Square});
    if (only == 0.5F) return map([](float x, float) { return x == -INFINITY ? INFINITY : std::sqrt(x) + 0; });
    if (only == 3) return map([](float x, float) { return x * x * x; });
    map_typed_pairs(context.threads(), loop(context), kernels::Pairwise::Pow, context.input(0), exponent,
                    context.output(0));
  }

  bool squares_;
};

double float_remainder(double a, double b) { return std::fmod(a, b); }

// Under 2^24, the quotient of two floats is never rounded up to a whole number in double, and the rest is exact there.
float float_remainder(float a, float b) {
  const double quotient = double{a} / b;
  if (!(std::fabs(quotient) < 0x1p24) || std::isinf(b)) return std::fmod(a, b);
  return std::copysign(static_cast<float>(a - static_cast<int32_t>(quotient) * double{b}), a);
}

class Mod final : public ModuloOperator {
 public:
  explicit Mod(const Node& node) : ModuloOperator(node) {}

  void prepare(Planning& plan) const override {
    plan.input_like_first(1);
    prepare_output(plan, plan.input(0, kNumbers).type());
  }

  void run(Context& context) const override {
    dispatch_number(context.input(0).type(), [&]<class T>() {
      map_pairs(context.threads(), loop(context), context.input(0).data<T>(), context.input(1).data<T>(),
                context.output(0).data<T>(), [this](T a, T b) { return remainder_of(a, b); });
    });
  }

 private:
  template <class T>
  T remainder_of(T a, T b) const {
    T rest = 0;
    if constexpr (std::is_integral_v<T>) {
      rest = wrapping_subtract(a, wrapping_multiply(divide_numbers(a, b), b));
    } else {
      rest = float_remainder(a, b);
      if (rest == 0 && !truncates()) return std::copysign(rest, b);
    }
    return truncates() || rest == 0 || (rest > 0) == (b > 0) ? rest : rest + b;
  }
};

// Sum, Mean, Max and Min of any number of inputs.
class Fold final : public Operator {
 public:
  enum class Kind { Sum, Mean, Max, Min };

  explicit Fold(Kind kind) : kind_(kind) {}

  void prepare(Planning& plan) const override {
    Shape shape;
    for (int i = 0; i < plan.input_count(); ++i) shape = broadcast(shape, plan.input_like_first(i).shape());
    plan.set_output(0, plan.input(0, kind_ == Kind::Mean ? kFloats : kNumbers).type(), shape);
  }

  void run(Context& context) const override {
    Tensor& output = context.output(0);
    if (context.input_count() == 1) return copy_tensor(context.input(0), output);
    for (int i = 1; i < context.input_count(); ++i)
      combine(context.threads(), i == 1 ? context.input(0) : output, context.input(i), output);
    if (kind_ != Kind::Mean) return;
    dispatch_float(output.type(), [&]<class T>() {
      T* y = output.data<T>();
      if constexpr (std::is_same_v<T, float>) {
        const auto count = static_cast<float>(context.input_count());
        if (kernels::table().are_finite({y, 0}, 1, output.size()))
          return kernels::table().binary(Binary::Div, {y, 0}, {&count, 0, 0}, {y, 0, 1, output.size()});
      }
      for (int64_t i = 0; i < output.size(); ++i)
        y[i] = std::isfinite(y[i]) ? y[i] / static_cast<T>(context.input_count()) : mean_of_shares<T>(context, i);
    });
  }

  std::optional<Binary> as_binary() const override {
    return kind_ != Kind::Mean ? std::optional(operation()) : std::nullopt;
  }

 private:
  // For an element whose sum may have overflowed.
  template <class T>
  static T mean_of_shares(const Context& context, int64_t index) {
    const Shape& shape = context.output_shape(0);
    double mean = 0;
    for (const Operand* input : context.inputs()) {
      const int64_t at = offset_of(index, shape, broadcast_strides(input->tensor.shape(), shape.rank()));
      mean += double{input->tensor.data<T>()[at]} / context.input_count();
    }
    return static_cast<T>(mean);
  }

  void combine(const Threads& threads, const Tensor& a, const Tensor& b, Tensor& y) const {
    const StridedLoop loop(y.shape(), {broadcast_strides(a.shape(), y.rank()), broadcast_strides(b.shape(), y.rank()),
                                       strides_of(y.shape())});
    apply_arithmetic(threads, loop, operation(), a, b, y);
  }

  Binary operation() const { return kind_ == Kind::Max ? Binary::Max : kind_ == Kind::Min ? Binary::Min : Binary::Add; }

  Kind kind_;
};

}  // namespace

void register_arithmetic(Registry& registry) {
  const auto binary = [](OperatorDefinition& definition, TypeSet widened = kNarrowNumbers) {
    definition.inputs(2)
        .elementwise()
        .keeps_type()
        .widens(widened)
        .upgrade(BroadcastingOperator::upgrade)
        .attributes_before(7, {"axis", "broadcast"});
  };
  const auto arithmetic = [&](std::string_view name, Binary operation) -> OperatorDefinition& {
    return registry.add<Arithmetic>(name, operation).strided_inputs().strided_outputs();
  };
  binary(arithmetic("Add", Binary::Add), kHalves);
  binary(arithmetic("Sub", Binary::Sub), kHalves);
  binary(arithmetic("Mul", Binary::Mul), kHalves);
  binary(arithmetic("Div", Binary::Div));
  arithmetic("PRelu", Binary::PRelu)
      .inputs(2)
      .elementwise()
      .keeps_type()
      .widens(kNarrowNumbers)
      .upgrade(Arithmetic::upgrade_prelu);
  binary(registry.add<Pow>("Pow"));
  binary(registry.add<Mod>("Mod").since(10).attributes({"fmod"}));

  const auto fold = [&](std::string_view name, Fold::Kind kind) {
    registry.add<Fold>(name, kind).inputs(1, CountRange::kMany).elementwise().keeps_type().widens(kHalves);
  };
  fold("Sum", Fold::Kind::Sum);
  fold("Mean", Fold::Kind::Mean);
  fold("Max", Fold::Kind::Max);
  fold("Min", Fold::Kind::Min);
}

}  // namespace loadstone
