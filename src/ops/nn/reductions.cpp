// The Reduce operators, and the global pools, which reduce the spatial axes.
#include "ops/nn/reductions.h"

#include <array>
#include <cmath>
#include <numeric>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "base/convert.h"
#include "kernels/dispatch.h"
#include "kernels/plain.h"
#include "kernels/typed_table.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

enum class Reduction { Sum, Mean, Max, Min, Prod, L1, L2, SumSquare, LogSum, LogSumExp };

// The input as [outer][count][inner], of which the middle axis is reduced.
struct ReducedAxis {
  int64_t outer = 1;
  int64_t count = 1;
  int64_t inner = 1;
};

kernels::Total total_for(Reduction reduction) {
  switch (reduction) {
    case Reduction::Max:
    case Reduction::LogSumExp: return kernels::Total::Max;
    case Reduction::Min: return kernels::Total::Min;
    case Reduction::Prod: return kernels::Total::Product;
    case Reduction::L1: return kernels::Total::Magnitudes;
    case Reduction::L2:
    case Reduction::SumSquare: return kernels::Total::Squares;
    default: return kernels::Total::Sum;
  }
}

// Wide blocks read memory in order. Their totals take 8 KB.
constexpr int64_t kMostLines = 1024;

// Of each line's distances from its largest element. They are gathered in pieces, so that a kernel can take them.
template <class T, class Wide>
std::array<double, kMostLines> sums_of_exponentials(const kernels::LineSet& lines, const Wide* largest) {
  const kernels::MapLoop exponentiate = kernels::typed_table().mapping(kernels::Mapping::Exp, ElementType::Float64);
  std::array<double, kMostLines> sums;
  std::array<double, kMostLines> terms;
  std::fill_n(sums.begin(), lines.count, 0);
  for (int64_t first = 0, together = kMostLines / lines.count; first < lines.length; first += together) {
    const int64_t length = std::min(together, lines.length - first);
    for (int64_t line = 0; line < lines.count; ++line) {
      const T* x = static_cast<const T*>(lines.data) + line * lines.line_step + first * lines.step;
      for (int64_t i = 0; i < length; ++i)
        terms[line * length + i] = static_cast<double>(x[i * lines.step]) - static_cast<double>(largest[line]);
    }
    exponentiate(terms.data(), nullptr, terms.data(), length * lines.count);
    for (int64_t line = 0; line < lines.count; ++line)
      sums[line] = std::accumulate(&terms[line * length], &terms[line * length] + length, sums[line]);
  }
  return sums;
}

// Floats add up in double, and integers in 64 bits.
template <class T>
void reduce_lines(Reduction reduction, const kernels::LineSet& lines, T* y) {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double,
                                  std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;
  std::array<Wide, kMostLines> totals;
  kernels::typed_table().total(total_for(reduction), kElementTypeOf<T>)(lines, totals.data());
  const auto finish = [&](const auto& result) {
    for (int64_t i = 0, count = lines.count; i < count; ++i) y[i] = result(totals[i], i);
  };
  const auto sum_of = [&](int64_t line, const auto& term) {
    const T* x = static_cast<const T*>(lines.data) + line * lines.line_step;
    return sum_of_terms(lines.length, [&](int64_t i) { return term(static_cast<double>(x[i * lines.step])); });
  };
  if (reduction == Reduction::Mean && (lines.length > 0 || std::is_floating_point_v<T>)) {
    finish([length = static_cast<Wide>(lines.length)](Wide total, int64_t) { return static_cast<T>(total / length); });
  } else if (reduction == Reduction::L2) {
    finish([&](Wide total, int64_t line) {
      // The squares of integers may overflow where their root does not.
      return convert_number<T>(
          std::sqrt(std::is_integral_v<T> ? sum_of(line, [](double x) { return x * x; }) : static_cast<double>(total)));
    });
  } else if (reduction == Reduction::LogSum) {
    finish([](Wide total, int64_t) { return convert_number<T>(std::log(static_cast<double>(total))); });
  } else if (reduction == Reduction::LogSumExp) {
    const std::array<double, kMostLines> sums = sums_of_exponentials<T>(lines, totals.data());
    finish([&](Wide total, int64_t line) {
      const auto largest = static_cast<double>(total);
      return std::isfinite(largest) ? convert_number<T>(largest + std::log(sums[line])) : static_cast<T>(total);
    });
  } else {
    finish([](Wide total, int64_t) { return static_cast<T>(total); });
  }
}

std::optional<kernels::Fold> kernel_fold_of(Reduction reduction) {
  if (reduction == Reduction::Sum || reduction == Reduction::Mean) return kernels::Fold::Sum;
  if (reduction == Reduction::Max) return kernels::Fold::Max;
  return reduction == Reduction::Min ? std::optional(kernels::Fold::Min) : std::nullopt;
}

// These take several rows at a time. Sums are float64, so a mean does not overflow, and that of equal values is exact.
void fold_float_columns(kernels::Fold fold, double divisor, const float* x, const ReducedAxis& axis, int64_t columns,
                        float* y) {
  const kernels::KernelTable& table = kernels::table();
  if (fold == kernels::Fold::Sum) {
    std::array<double, kMostLines> totals;
    std::fill_n(totals.begin(), columns, 0);
    table.add_columns({x, axis.inner}, axis.count, columns, nullptr, totals.data(), nullptr);
    for (int64_t i = 0; i < columns; ++i) y[i] = static_cast<float>(totals[i] / divisor);
  } else {
    std::fill_n(y, columns, kernels::start_of(fold));
    table.fold_columns(fold, {x, axis.inner}, axis.count, y, columns);
  }
}

class Reduce : public ReducingOperator {
 public:
  Reduce(const Node& node, Reduction reduction)
      : reduction_(reduction),
        keep_axes_(node.attributes.bounded("keepdims", 1, 0, 1) == 1),
        no_axes_means_none_(node.attributes.bounded("noop_with_empty_axes", 0, 0, 1) == 1) {}

  void prepare(Planning& plan) const override {
    const bool orders = reduction_ == Reduction::Max || reduction_ == Reduction::Min;
    const Tensor& input = plan.input(0, orders ? kNumbers | kBooleans : kNumbers);
    const Shape reduced = reduced_axes(plan);
    Shape shape;
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      if (reduced[axis] == 0 || keep_axes_) shape.push_back(reduced[axis] == 0 ? input.shape()[axis] : 1);
    }
    plan.set_output(0, input.type(), shape);
    if (!adjacent_axes(input.shape(), reduced)) {
      plan.set_scratch<std::byte>(
          checked_multiply(input.size(), std::max<int64_t>(bits_of(input.type()) / 8, sizeof(float))));
    }
  }

  void run(Context& context) const override {
    Tensor input = context.input(0);
    const Shape reduced = reduced_axes(context);
    std::optional<ReducedAxis> axis = adjacent_axes(input.shape(), reduced);
    if (!axis) {
      Shape order;
      for (const int64_t last : {0, 1}) {
        for (int64_t i = 0; i < input.rank(); ++i) {
          if (reduced[i] == last) order.push_back(i);
        }
      }
      input = Tensor::borrow(input.type(), permuted(input.shape(), order), context.scratch<std::byte>());
      copy_transposed(context.threads(), context.input(0), order, input);
      axis = {context.output(0).size(), input.size() / context.output(0).size(), 1};
    }
    if (input.type() == ElementType::Bool) return reduce_booleans(input, *axis, context.output(0));
    dispatch<float, double, int8_t, uint8_t, int32_t, uint32_t, int64_t, uint64_t>(input.type(), [&]<class T>() {
      reduce_all(context.threads(), input.data<T>(), *axis, context.output(0).data<T>());
    });
  }

  Shape reduced_axes(const Operands& operands) const override {
    const Shape axes = operands.integers(1);
    const int64_t rank = operands.input(0).rank();
    // As in PyTorch, a scalar stands for a vector of one element.
    if (rank == 0 && (axes == Shape{0} || axes == Shape{-1})) return {};
    return axes.empty() && !no_axes_means_none_ ? Shape::filled(rank, 1) : mark_axes(axes, rank);
  }

 private:
  // Empty if a kept axis lies between two reduced ones.
  static std::optional<ReducedAxis> adjacent_axes(const Shape& shape, const Shape& reduced) {
    ReducedAxis axis;
    for (int64_t i = 0; i < shape.rank(); ++i) {
      if (reduced[i] != 0 && shape[i] != 1 && axis.inner != 1) return std::nullopt;
      (reduced[i] != 0 ? axis.count : axis.count == 1 ? axis.outer : axis.inner) *= shape[i];
    }
    return axis;
  }

  template <class T>
  void reduce_all(const Threads& threads, const T* x, const ReducedAxis& axis, T* y) const {
    if (axis.inner == 1) {
      return threads.for_ranges(axis.outer, axis.count + 4, [&](int64_t first, int64_t last) {
        for (; first < last; first += kMostLines)
          reduce_lines(reduction_,
                       {x + first * axis.count, std::min(kMostLines, last - first), axis.count, axis.count, 1},
                       y + first);
      });
    }
    const std::optional<kernels::Fold> fold = std::is_same_v<T, float> ? kernel_fold_of(reduction_) : std::nullopt;
    const int64_t share = ceil_div<int64_t>(axis.inner, ceil_div<int64_t>(threads.count(), axis.outer));
    const int64_t width = std::min(round_up<int64_t>(share, kAlignment / sizeof(float)), kMostLines);
    const int64_t blocks = ceil_div(axis.inner, width);
    threads.for_ranges(axis.outer * blocks, axis.count * std::min(axis.inner, width), [&](int64_t first, int64_t last) {
      for (int64_t task = first; task < last; ++task) {
        const int64_t column = task % blocks * width;
        const int64_t columns = std::min(width, axis.inner - column);
        const T* from = x + task / blocks * axis.count * axis.inner + column;
        T* to = y + task / blocks * axis.inner + column;
        if (!fold) {
          reduce_lines(reduction_, {from, columns, 1, axis.count, axis.inner}, to);
        } else if constexpr (std::is_same_v<T, float>) {
          fold_float_columns(*fold, reduction_ == Reduction::Mean ? static_cast<double>(axis.count) : 1, from, axis,
                             columns, to);
        }
      }
    });
  }

  // The least of no bytes is 255, which must become true.
  void reduce_booleans(const Tensor& input, const ReducedAxis& axis, Tensor& output) const {
    auto* bytes = output.data<uint8_t>();
    reduce_all(Threads(), input.data<uint8_t>(), axis, bytes);
    for (int64_t i = 0; i < output.size(); ++i) bytes[i] &= 1;
  }

  Reduction reduction_;
  bool keep_axes_;
  bool no_axes_means_none_;
};

class GlobalPool final : public Reduce {
 public:
  using Reduce::Reduce;

 private:
  Shape reduced_axes(const Operands& operands) const override {
    const Tensor& input = operands.input(0, kFloats);
    require_rank_at_least(input, "the input", 2);
    return joined({0, 0}, Shape::filled(input.rank() - 2, 1));
  }
};

}  // namespace

void register_reductions(Registry& registry) {
  const auto add = [&](std::string_view name, Reduction reduction) {
    registry.add<Reduce>(name, reduction)
        .inputs(1, 2)
        .plans_with({1})
        .along_axes_in(1)
        .keeps_type()
        .widens(kHalves | TypeSet{ElementType::Int16, ElementType::Uint16})
        .attributes({"keepdims", "noop_with_empty_axes"})
        .was_attribute("axes", 1, reduction == Reduction::Sum ? 13 : 18);
  };
  add("ReduceSum", Reduction::Sum);
  add("ReduceMean", Reduction::Mean);
  add("ReduceMax", Reduction::Max);
  add("ReduceMin", Reduction::Min);
  add("ReduceProd", Reduction::Prod);
  add("ReduceL1", Reduction::L1);
  add("ReduceL2", Reduction::L2);
  add("ReduceSumSquare", Reduction::SumSquare);
  add("ReduceLogSum", Reduction::LogSum);
  add("ReduceLogSumExp", Reduction::LogSumExp);
  registry.add<GlobalPool>("GlobalAveragePool", Reduction::Mean).keeps_type().widens(kHalves);
  registry.add<GlobalPool>("GlobalMaxPool", Reduction::Max).keeps_type().widens(kHalves);
}

}  // namespace loadstone
