#include <cmath>

#include "base/arithmetic.h"
#include "ops/families.h"
#include "ops/nn/attributes.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"
#include "ops/tensor/lines.h"

namespace loadstone {
namespace {

void softmax_row(const double* x, double* y, int64_t count) {
  const kernels::TypedTable& table = kernels::typed_table();
  double largest = 0;
  table.total(kernels::Total::Max, ElementType::Float64)({x, 1, count, count, 1}, &largest);
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] - largest;
  table.mapping(kernels::Mapping::Exp, ElementType::Float64)(y, nullptr, y, count);
  const double total = sum_of_terms(count, [=](int64_t i) { return y[i]; });
  for (int64_t i = 0; i < count; ++i) y[i] /= total;
}

void log_softmax_row(const double* x, double* y, int64_t count) {
  const double* winner = std::max_element(x, x + count);
  const double largest = *winner;
  // The winner's term is 1. Leaving it out keeps the digits of a probability that is nearly 1.
  // An infinite one makes the whole row NaN, as it does for Softmax.
  double others = std::isinf(largest) ? NAN : 0;
  for (int64_t i = 0; i < count; ++i) others += x + i != winner ? std::exp(x[i] - largest) : 0;
  const double logarithm = std::log1p(others);
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] - largest - logarithm;
}

class Softmax final : public OperatorWith<SoftmaxAttributes> {
 public:
  explicit Softmax(const Node& node) : OperatorWith(node) {}

  // The default axis changed in opset 13.
  static void upgrade(Graph& /*graph*/, Node& node) {
    if (node.opset < 13 && !node.attributes.has("axis")) node.attributes.set("axis", int64_t{1});
  }

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0, kFloats);
    plan.set_output_like(0, input);
    plan.may_overwrite(0);
    if (runs_in_place(input)) return;
    plan.set_scratch<float>(checked_multiply(input.size(), input.type() == ElementType::Float64 ? 2 : 1));
  }

  void run(Context& context) const override {
    const ElementType type = context.input(0).type();
    const Shape shape = attributes_.three_axes(context.input(0).shape());
    if (runs_in_place(context.input(0)))
      return run_lines(context.threads(), context.input(0), context.output(0), Lines(shape, 1));

    const Shape swap = {0, 2, 1};
    Tensor rows = Tensor::borrow(type, permuted(shape, swap), context.scratch<std::byte>());
    Tensor output = Tensor::borrow(type, shape, context.output(0).data());
    copy_transposed(context.threads(), Tensor::borrow(type, shape, context.input(0).data()), swap, rows);
    run_lines(context.threads(), rows, rows, Lines(rows.shape(), 2));
    copy_transposed(context.threads(), rows, swap, output);
  }

 private:
  // Otherwise the axis is moved to the end.
  bool runs_in_place(const Tensor& input) const {
    const Shape shape = attributes_.three_axes(input.shape());
    return shape[2] == 1 || (computes_in_float32(input.type()) && shape[1] <= kernels::kMostTermsPerSum);
  }

  void run_lines(const Threads& threads, const Tensor& input, Tensor& output, const Lines& lines) const {
    lines.for_each_set(threads, input, 4, [&](int64_t first, const kernels::LineSet& set) {
      if (input.type() == ElementType::Float32)
        return kernels::typed_table().softmax(set, attributes_.is_logarithmic,
                                              output.data<float>() + lines.start(first));
      for (int64_t row = first; row < first + set.count; ++row) {
        const double* x = input.data<double>() + row * lines.length;
        double* y = output.data<double>() + row * lines.length;
        if (attributes_.is_logarithmic) {
          log_softmax_row(x, y, lines.length);
        } else {
          softmax_row(x, y, lines.length);
        }
      }
    });
  }
};

}  // namespace

void register_softmax(Registry& registry) {
  registry.add<Softmax>("Softmax")
      .keeps_type()
      .widens(kHalves)
      .along_axis(-1, 13)
      .upgrade(Softmax::upgrade)
      .attributes({"axis"});
  registry.add<Softmax>("LogSoftmax")
      .keeps_type()
      .widens(kHalves)
      .along_axis(-1, 13)
      .upgrade(Softmax::upgrade)
      .attributes({"axis"});
}

}  // namespace loadstone
