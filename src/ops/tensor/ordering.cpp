// Operators that find the largest or smallest elements along an axis. As in NumPy and PyTorch, NaN counts as the
// largest, and ArgMin finds it too.
#include "base/arithmetic.h"
#include "base/copy.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/tensor/attributes.h"
#include "ops/tensor/sorting.h"

namespace loadstone {
namespace {

class ArgExtreme final : public OperatorWith<ArgExtremeAttributes> {
 public:
  explicit ArgExtreme(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    const Shape& shape = plan.input(0, kNumbers).shape();
    const Lines lines(shape, attributes_.axis);
    if (lines.length > INT32_MAX && lines.count > 0)
      fail_argument("axis {} of {} is longer than the limit of {}.", attributes_.axis, plan.input(0), INT32_MAX);
    if (lines.length == 0 && lines.count > 0) fail_argument("axis {} of {} is empty.", attributes_.axis, plan.input(0));
    plan.set_output(0, ElementType::Int64,
                    joined(joined(shape.slice(0, lines.axis), attributes_.keeps_axis ? Shape{1} : Shape{}),
                           shape.slice(lines.axis + 1, shape.rank())));
  }

  void run(Context& context) const override {
    const Lines lines(context.input(0).shape(), attributes_.axis);
    const kernels::ExtremeLoop find = kernels::typed_table().extreme(context.input(0).type());
    lines.for_each_set(context.threads(), context.input(0), 1, [&](int64_t first, const kernels::LineSet& set) {
      find(set, attributes_.finds_largest, attributes_.last_wins, context.output(0).data<int64_t>() + first);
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
    if (plan.has_output_elements())
      plan.set_scratch<Ranked>(checked_multiply(plan.thread_count(), room_for(shape[lines.axis], lines)));
  }

  void run(Context& context) const override {
    const Lines lines(context.input(0).shape(), attributes_.axis);
    const int64_t kept = context.output(0).shape()[lines.axis];
    dispatch_number(context.input(0).type(), [&]<class T>() {
      // Each task has enough lines to repay handing it out.
      const int64_t together = ceil_div<int64_t>(1024, lines.length);
      context.threads()
          .for_cost(4 * context.input(0).size())
          .for_each(ceil_div(lines.count, together), [&](int64_t task, int thread) {
            Ranked* best = context.scratch<Ranked>() + thread * room_for(kept, lines);
            for (int64_t line = task * together; line < std::min((task + 1) * together, lines.count); ++line) {
              const T* x = context.input(0).data<T>() + lines.start(line);
              select(context.threads(), x, lines, kept, best);
              for (int64_t i = 0, to = lines.start(line, kept); i < kept; ++i, to += lines.step) {
                context.output(0).data<T>()[to] = x[best[i].index * lines.step];
                if (context.has_output(1)) context.output(1).data<int64_t>()[to] = best[i].index;
              }
            }
          });
    });
  }

 private:
  // Up to here, keeping the best in order costs less than choosing among them from time to time.
  static constexpr int64_t kMostKeptInOrder = 16;

  static int64_t room_for(int64_t kept, const Lines& lines) {
    return std::min(lines.length, checked_multiply(kept, 4));
  }

  // Once there are `kept` candidates, an element is dropped at once unless it beats the worst of them.
  template <class T>
  void select(const Threads& threads, const T* x, const Lines lines, int64_t kept, Ranked* best) const {
    constexpr int64_t kBetweenChecks = 1 << 20;
    const uint64_t flip = attributes_.finds_largest ? UINT64_MAX : 0;
    const int64_t room = room_for(kept, lines);
    StepCounter counter(threads);
    int64_t count = 0;
    uint64_t worst = 0;
    T worst_value = 0;
    bool is_full = false;
    for (int64_t i = 0; i < lines.length; ++i) {
      if (i % kBetweenChecks == kBetweenChecks - 1) threads.throw_if_cancelled();
      // Most blocks hold no candidate, which a vectorized count shows. A skip ends before the next check.
      constexpr int64_t kBlock = 32;
      if (i % kBlock == 0 && is_full && lines.step == 1 && i + kBlock <= lines.length) {
        int worse = 0;
        for (int64_t j = i; j < i + kBlock; ++j) worse += flip != 0 ? x[j] < worst_value : x[j] > worst_value;
        if (worse == kBlock) {
          i += kBlock - 2;
          continue;
        }
      }
      const T value = x[i * lines.step];
      if (is_full && (flip != 0 ? value < worst_value : value > worst_value)) continue;
      const Ranked next = {sort_key(value) ^ flip, i};
      if (is_full && next.key >= worst) continue;
      if (kept <= kMostKeptInOrder) {
        int64_t place = count < kept ? count++ : kept - 1;
        for (; place > 0 && best[place - 1].key > next.key; --place) best[place] = best[place - 1];
        best[place] = next;
        if (count < kept) continue;
      } else {
        best[count++] = next;
        if (count < room) continue;
        std::nth_element(best, best + kept - 1, best + count, counter.counting());
        count = kept;
      }
      is_full = true;
      worst = best[kept - 1].key;
      worst_value = x[best[kept - 1].index * lines.step];
    }
    if (kept <= kMostKeptInOrder) return;
    if (count > kept) std::nth_element(best, best + kept - 1, best + count, counter.counting());
    std::sort(best, best + kept, counter.counting());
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
        T record = *x;
        for (int64_t at = 0; at < lines.length * lines.step; at += lines.step) {
          best = x[at] > record ? at : best;
          record = x[at] > record ? x[at] : record;
        }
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
