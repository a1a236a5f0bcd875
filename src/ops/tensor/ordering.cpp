// Operators that find the largest or smallest elements along an axis. As in NumPy and PyTorch, NaN counts as the
// largest, and ArgMin finds it too.
#include <numeric>

#include "base/arithmetic.h"
#include "base/copy.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/tensor/attributes.h"

namespace loadstone {
namespace {

template <class T>
int64_t find_extreme(const T* x, const Lines& lines, bool largest, bool last_wins) {
  const int64_t direction = last_wins ? -1 : 1;
  int64_t best = last_wins ? lines.length - 1 : 0;
  T record = x[best * lines.step];
  for (int64_t i = best, left = lines.length; left > 0; i += direction, --left) {
    const T value = x[i * lines.step];
    if (largest ? value <= record : value >= record) continue;
    if (std::isnan(value)) return i;
    record = value;
    best = i;
  }
  return best;
}

class ArgExtreme final : public OperatorWith<ArgExtremeAttributes> {
 public:
  explicit ArgExtreme(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    const Shape& shape = plan.input(0, kNumbers).shape();
    const Lines lines(shape, attributes_.axis);
    if (lines.length == 0 && lines.count > 0) fail_argument("axis {} of {} is empty.", attributes_.axis, plan.input(0));
    plan.set_output(0, ElementType::Int64,
                    joined(joined(shape.slice(0, lines.axis), attributes_.keeps_axis ? Shape{1} : Shape{}),
                           shape.slice(lines.axis + 1, shape.rank())));
  }

  void run(Context& context) const override {
    const Lines lines(context.input(0).shape(), attributes_.axis);
    dispatch_number(context.input(0).type(), [&]<class T>() {
      context.threads().for_ranges(lines.count, 2 * lines.length, [&](int64_t first, int64_t last) {
        for (int64_t line = first; line < last; ++line) {
          context.output(0).data<int64_t>()[line] = find_extreme(context.input(0).data<T>() + lines.start(line), lines,
                                                                 attributes_.finds_largest, attributes_.last_wins);
        }
      });
    });
  }
};

// The result is always sorted. Of equal elements, the earlier comes first.
class TopK final : public OperatorWith<TopKAttributes> {
 public:
  explicit TopK(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    Shape shape = plan.input(0, kNumbers).shape();
    const Lines lines(shape, attributes_.axis);
    shape[lines.axis] = plan.integer(1, "K");
    if (shape[lines.axis] < 0 || shape[lines.axis] > lines.length) {
      fail_argument("K is {}, but axis {} of {} has {} elements.", shape[lines.axis], attributes_.axis, plan.input(0),
                    lines.length);
    }
    plan.set_output(0, plan.input(0).type(), shape);
    plan.set_output(1, ElementType::Int64, shape);
    if (plan.has_output_elements()) plan.set_scratch<int64_t>(checked_multiply(plan.thread_count(), lines.length));
  }

  void run(Context& context) const override {
    const Lines lines(context.input(0).shape(), attributes_.axis);
    const int64_t kept = context.output(0).shape()[lines.axis];
    dispatch_number(context.input(0).type(), [&]<class T>() {
      context.threads().for_cost(8 * context.input(0).size()).for_each(lines.count, [&](int64_t line, int thread) {
        const T* x = context.input(0).data<T>() + lines.start(line);
        int64_t* order = context.scratch<int64_t>() + thread * lines.length;
        std::iota(order, order + lines.length, 0);
        std::partial_sort(order, order + kept, order + lines.length, [&](int64_t a, int64_t b) {
          const T low = x[(attributes_.finds_largest ? b : a) * lines.step];
          const T high = x[(attributes_.finds_largest ? a : b) * lines.step];
          return sorts_before(low, high) || (a < b && !sorts_before(high, low));
        });
        for (int64_t i = 0, to = lines.start(line, kept); i < kept; ++i, to += lines.step) {
          context.output(0).data<T>()[to] = x[order[i] * lines.step];
          if (context.has_output(1)) context.output(1).data<int64_t>()[to] = order[i];
        }
      });
    });
  }
};

// Before opset 13, it works on all axes from "axis" on, as one. As in ONNX Runtime, NaN is never marked, and a line
// that starts with one has no mark.
class Hardmax final : public Operator {
 public:
  explicit Hardmax(const Node& node)
      : joins_(node.opset < 13), axis_(node.attributes.integer("axis", joins_ ? 1 : -1)) {}

  void prepare(Planning& plan) const override {
    lines_of(plan.input(0, kFloats).shape());
    plan.set_output_like(0, plan.input(0));
  }

  void run(Context& context) const override {
    const Lines lines = lines_of(context.input(0).shape());
    fill_with_zeros(context.output(0));
    dispatch_float(context.input(0).type(), [&]<class T>() {
      for (int64_t line = 0; line < lines.count; ++line) {
        const T* x = context.input(0).data<T>() + lines.start(line);
        int64_t best = 0;
        for (int64_t at = 0; at < lines.length * lines.step; at += lines.step) best = x[at] > x[best] ? at : best;
        if (!std::isnan(x[best])) context.output(0).data<T>()[lines.start(line) + best] = 1;
      }
    });
  }

 private:
  Lines lines_of(const Shape& shape) const {
    const int64_t axis = normalize_axis(axis_, shape.rank());
    return joins_ ? Lines({shape.product(0, axis), shape.product(axis, shape.rank())}, 1) : Lines(shape, axis);
  }

  bool joins_;
  int64_t axis_;
};

}  // namespace

void register_ordering(Registry& registry) {
  registry.add<ArgExtreme>("ArgMax").widens(kNarrowNumbers).attributes({"axis", "keepdims", "select_last_index"});
  registry.add<ArgExtreme>("ArgMin").widens(kNarrowNumbers).attributes({"axis", "keepdims", "select_last_index"});
  registry.add<TopK>("TopK")
      .inputs(2)
      .outputs(1, 2)
      .plans_with({1})
      .keeps_type()
      .widens(kNarrowNumbers)
      .was_attribute("k", 1, 10)
      .attributes({"axis", "largest", "sorted"});
  registry.add<Hardmax>("Hardmax").keeps_type().widens(kHalves).attributes({"axis"});
}

}  // namespace loadstone
