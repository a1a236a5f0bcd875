// Running sums and products along an axis.
#include <cmath>
#include <cstring>

#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/tensor/attributes.h"

namespace loadstone {
namespace {

// log(exp(a) + exp(b))
double add_logarithms(double a, double b) {
  if (a == b && std::isinf(a)) return a;
  return maximum(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
}

class Cumulative final : public OperatorWith<CumulativeAttributes> {
 public:
  enum class Kind { Sum, Product, LogSumExp };

  Cumulative(const Node& node, Kind kind) : OperatorWith(node), kind_(kind) {}

  void prepare(Planning& plan) const override {
    plan.set_output_like(0, plan.input(0, kind_ == Kind::LogSumExp ? kFloats : kNumbers));
    attributes_.lines_of(plan);
    plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    const Lines lines = attributes_.lines_of(context);
    // With fewer lines side by side, a call for each of their rows would cost more than it saves.
    constexpr int64_t kLeastLines = 8;
    if (kind_ != Kind::LogSumExp && lines.step >= kLeastLines) {
      return lines.for_each_set(context.threads(), context.input(0), 1,
                                [&](int64_t first, const kernels::LineSet& set) {
                                  accumulate_rows(set, context.output(0), lines.start(first));
                                });
    }
    dispatch_number(context.input(0).type(), [&]<class T>() {
      context.threads().for_ranges(lines.count, 4 * lines.length, [&](int64_t first, int64_t last) {
        for (int64_t line = first; line < last; ++line) {
          accumulate(context.input(0).data<T>() + lines.start(line), context.output(0).data<T>() + lines.start(line),
                     lines);
        }
      });
    });
  }

 private:
  void accumulate_rows(const kernels::LineSet& lines, Tensor& output, int64_t start) const {
    const kernels::PairLoop combine = kernels::typed_table().pairwise(
        kind_ == Kind::Sum ? kernels::Pairwise::Add : kernels::Pairwise::Mul, output.type());
    const int64_t size = bits_of(output.type()) / 8;
    const auto offset = [&](int64_t i) {
      return (attributes_.is_reverse ? lines.length - 1 - i : i) * lines.step * size;
    };
    const auto* x = static_cast<const std::byte*>(lines.data);
    std::byte* y = output.data() + start * size;
    const auto bytes = static_cast<size_t>(lines.count * size);
    std::memmove(y + offset(0), x + offset(0), bytes);
    for (int64_t i = 1; i < lines.length; ++i) combine(y + offset(i - 1), x + offset(i), y + offset(i), lines.count);
    if (!attributes_.is_exclusive) return;
    for (int64_t i = lines.length - 1; i > 0; --i) std::memcpy(y + offset(i), y + offset(i - 1), bytes);
    dispatch_number(output.type(), [&]<class T>() {
      std::fill_n(reinterpret_cast<T*>(y + offset(0)), lines.count, kind_ == Kind::Product ? T{1} : T{0});
    });
  }

  // Sums are rounded at each step, as in NumPy and ONNX Runtime. Models that integrate a phase depend on that.
  template <class T>
  void accumulate(const T* x, T* y, const Lines& lines) const {
    T total = kind_ == Kind::Product ? 1 : 0;
    double logarithm = -HUGE_VAL;
    for (int64_t i = 0; i < lines.length; ++i) {
      const int64_t at = (attributes_.is_reverse ? lines.length - 1 - i : i) * lines.step;
      const T before = total;
      if (kind_ == Kind::LogSumExp) {
        total = static_cast<T>(logarithm = add_logarithms(logarithm, static_cast<double>(x[at])));
      } else {
        total = kind_ == Kind::Sum ? wrapping_add(total, x[at]) : wrapping_multiply(total, x[at]);
      }
      y[at] = attributes_.is_exclusive ? before : total;
    }
  }

  Kind kind_;
};

}  // namespace

void register_cumulative(Registry& registry) {
  const auto add = [&](std::string_view name, int64_t opset, int inputs, Cumulative::Kind kind) -> OperatorDefinition& {
    return registry.add<Cumulative>(name, kind)
        .since(opset)
        .inputs(inputs)
        .plans_with({1})
        .keeps_type()
        .widens(kNarrowNumbers);
  };
  add("CumSum", 11, 2, Cumulative::Kind::Sum).attributes({"exclusive", "reverse"});
  add("CumProd", 26, 2, Cumulative::Kind::Product).attributes({"exclusive", "reverse"});
  add("LogCumSumExp", 29, 1, Cumulative::Kind::LogSumExp).attributes({"axis"});
}

}  // namespace loadstone
