#include <cmath>

#include "base/arithmetic.h"
#include "kernels/dispatch.h"
#include "kernels/plain.h"
#include "ops/families.h"
#include "ops/nn/attributes.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

template <class T>
void log_softmax_row(const T* x, T* y, int64_t count) {
  const T* winner = std::max_element(x, x + count);
  const double largest = *winner;
  // The winner's term is 1. Leaving it out keeps the digits of a probability that is nearly 1.
  // An infinite one makes the whole row NaN, as it does for Softmax.
  double others = std::isinf(largest) ? NAN : 0;
  for (int64_t i = 0; i < count; ++i) others += x + i != winner ? std::exp(x[i] - largest) : 0;
  const double logarithm = std::log1p(others);
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<T>(x[i] - largest - logarithm);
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
    if (attributes_.three_axes(input.shape())[2] == 1) return;
    plan.set_scratch<float>(checked_multiply(input.size(), input.type() == ElementType::Float64 ? 2 : 1));
  }

  void run(Context& context) const override {
    const ElementType type = context.input(0).type();
    const Shape shape = attributes_.three_axes(context.input(0).shape());
    if (shape[2] == 1) return run_rows(context.threads(), context.input(0), context.output(0), shape[1]);

    const Shape swap = {0, 2, 1};
    Tensor rows = Tensor::borrow(type, permuted(shape, swap), context.scratch<std::byte>());
    Tensor output = Tensor::borrow(type, shape, context.output(0).data());
    copy_transposed(context.threads(), Tensor::borrow(type, shape, context.input(0).data()), swap, rows);
    run_rows(context.threads(), rows, rows, shape[1]);
    copy_transposed(context.threads(), rows, swap, output);
  }

 private:
  void run_rows(const Threads& threads, const Tensor& input, Tensor& output, int64_t count) const {
    dispatch_float(input.type(), [&]<class T>() {
      threads.for_ranges(input.size() / count, 4 * count + 64, [&](int64_t first, int64_t last) {
        for (int64_t row = first; row < last; ++row) {
          const T* x = input.data<T>() + row * count;
          T* y = output.data<T>() + row * count;
          if (attributes_.is_logarithmic) {
            log_softmax_row(x, y, count);
          } else if constexpr (std::is_same_v<T, float>) {
            const float share = 1 / kernels::table().exponentials(x, 1, nullptr, y, count);
            kernels::table().binary(kernels::Binary::Mul, {y, 0}, {&share, 0, 0}, {y, 0, 1, count});
          } else {
            const T total = kernels::plain_exponentials<T>(x, 1, nullptr, y, count);
            for (int64_t i = 0; i < count; ++i) y[i] /= total;
          }
        }
      });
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
