// The statistics of a group norm over a channels-last image, as a mean and a factor for each item and channel.
// Elementwise nodes apply them, and so join whatever follows in one pass.
#include <cmath>

#include "kernels/dispatch.h"
#include "ops/families.h"
#include "ops/nn/attributes.h"
#include "ops/scratch.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// Of some numbers: their count, their mean, and the sum of their squared distances from it.
struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;

  // Chan's formula, which has no cancellation however large the mean is.
  void include(const Moments& other) {
    if (other.count == 0) return;
    const double distance = other.mean - mean;
    const double share = other.count / (count + other.count);
    squares += other.squares + distance * distance * count * share;
    mean += distance * share;
    count += other.count;
  }
};

// Input 1 is the norm's scale, for each channel or each group. Output 2 is the bias, input 2, for each channel. It
// also makes up for what the mean loses as a float, which may be most of a distance.
class NormFactors final : public OperatorWith<GroupNormAttributes> {
 public:
  explicit NormFactors(const Node& node) : OperatorWith(node), by_channel_(node.attributes.flag("by_channel", false)) {}

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0, kFloat32);
    const int64_t channels = input.shape().back();
    if (!by_channel_ && channels % attributes_.groups != 0)
      fail_argument("{} channels do not divide into {} groups.", channels, attributes_.groups);
    for (const int i : {1, 2})
      require_shape(plan.input(i), "each of scale and bias",
                    {plan.input(1).size() == attributes_.groups && !by_channel_ ? attributes_.groups : channels});
    Shape shape = Shape::filled(input.rank(), 1);
    shape[0] = input.shape()[0];
    shape.back() = channels;
    for (const int i : {0, 1, 2}) plan.set_output(i, ElementType::Float32, shape);
    plan.set_scratch<Moments>(checked_multiply(shape.element_count(), parts_of(input)));
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    const int64_t channels = input.shape().back();
    const int64_t pixels = input.shape().product(1, input.rank() - 1);
    const int64_t stride = context.input_operand(0).effective_row_stride();
    const int64_t parts = parts_of(input);
    auto* moments = context.scratch<Moments>();
    context.threads().for_cost(3 * input.size()).for_each(input.shape()[0] * parts, [&](int64_t task, int) {
      const int64_t first = pixels * (task % parts) / parts;
      measure({input.data<float>() + (task / parts * pixels + first) * stride, stride},
              pixels * (task % parts + 1) / parts - first, channels, moments + task * channels);
    });

    const int64_t size = channels / attributes_.groups;
    for (int64_t first = 0; first < context.output(0).size(); first += size) {
      Moments group;
      for (int64_t part = 0; part < parts; ++part) {
        for (int64_t i = 0; i < size; ++i)
          group.include(moments[(first / channels * parts + part) * channels + first % channels + i]);
      }
      for (int64_t i = first; i < first + size; ++i) {
        const int64_t own = context.input(1).size() == channels ? i % channels : i % channels / size;
        const auto mean = static_cast<float>(group.mean);
        const double factor =
            context.input(1).data<float>()[own] / std::sqrt(group.squares / group.count + attributes_.epsilon);
        context.output(0).data<float>()[i] = mean;
        context.output(1).data<float>()[i] = static_cast<float>(factor);
        context.output(2).data<float>()[i] =
            static_cast<float>(context.input(2).data<float>()[own] - (group.mean - mean) * factor);
      }
    }
  }

 private:
  // The cut ignores the number of threads, so that the result does too.
  static int64_t parts_of(const Tensor& input) {
    constexpr int64_t kEnoughParts = 16;
    // These pay for adding a part to the moments.
    constexpr int64_t kRows = 128;
    return std::clamp<int64_t>(input.shape().product(1, input.rank() - 1) / kRows, 1, kEnoughParts);
  }

  static void measure(kernels::RowSource image, int64_t pixels, int64_t channels, Moments* moments) {
    // Wide blocks read memory in order. Their totals take 8 KB.
    constexpr int64_t kColumns = 512;
    const auto count = static_cast<double>(pixels);
    for (int64_t first = 0; first < channels; first += kColumns) {
      const int64_t columns = std::min(kColumns, channels - first);
      // About the first pixel, the squares cancel by at most the count, which float64 can spare.
      const float* origins = image.data + first;
      std::array<double, kColumns> sums{};
      std::array<double, kColumns> squares{};
      kernels::table().add_columns({origins, image.row_step}, pixels, columns, origins, sums.data(), squares.data());
      for (int64_t i = 0; i < columns; ++i) {
        moments[first + i] = pixels == 0
                                 ? Moments()
                                 : Moments{count, origins[i] + sums[i] / count, squares[i] - sums[i] * sums[i] / count};
      }
    }
  }

  bool by_channel_;
};

}  // namespace

void register_norm_factors(Registry& registry) {
  registry.add<NormFactors>("loadstone.NormFactors").inputs(3).outputs(3).strided_inputs({0});
}

}  // namespace loadstone
