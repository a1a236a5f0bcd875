// Operators that put the contents of windows back into an image.
#include "base/arithmetic.h"
#include "base/copy.h"
#include "ops/add_rows.h"
#include "ops/families.h"
#include "ops/nn/window.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class Col2Im final : public Operator {
 public:
  explicit Col2Im(const Node& node) : attributes_(node.attributes) {}

  void prepare(Planning& plan) const override {
    const Tensor& columns = plan.input(0, kNumbers);
    require_rank(columns, "the input", 3);
    const kernels::Window window = window_of(plan);
    const int64_t channels = columns.shape()[1] / window.taps.element_count();
    require_shape(columns, "the input",
                  {columns.shape()[0], channels * window.taps.element_count(), window.output.element_count()});
    plan.set_output(0, columns.type(), joined({columns.shape()[0], channels}, window.input));
  }

  void run(Context& context) const override {
    const kernels::Window window = window_of(context);
    const int64_t planes = context.output(0).shape().product(0, 2);
    const int64_t blocks = window.output.element_count();
    const int64_t per_plane = window.taps.element_count() * blocks;
    const int64_t pixels = window.input.element_count();
    fill_with_zeros(context.output(0));
    dispatch_number(context.input(0).type(), [&]<class T>() {
      const T* x = context.input(0).data<T>();
      T* y = context.output(0).data<T>();
      context.threads().for_ranges(planes, 4 * per_plane, [&](int64_t first, int64_t last) {
        // A line of blocks has the same taps on the other axes, and each tap of the last axis is one run.
        const int64_t rank = window.rank() - 1;
        const auto outer = [&](const Shape& values) { return values.slice(0, rank); };
        const kernels::Window lines = {outer(window.input),    outer(window.output),   outer(window.taps),
                                       outer(window.stride),   outer(window.dilation), outer(window.pad_before),
                                       outer(window.pad_after)};
        const kernels::WindowAxis across = window.across();
        for (int64_t line = 0; line * across.output < blocks; ++line) {
          for_each_tap(lines, line, [&](int64_t outer_tap, int64_t pixel) {
            for (int64_t tap = 0; tap < across.taps; ++tap) {
              const int64_t start = across.position(0, tap);
              const auto first_from = [&](int64_t limit) {
                return std::min(ceil_div(std::max<int64_t>(limit - start, 0), across.stride), across.output);
              };
              const int64_t begin = first_from(0);
              const int64_t end = first_from(across.input);
              if (begin >= end) continue;
              const T* from =
                  x + first * per_plane + (outer_tap * across.taps + tap) * blocks + line * across.output + begin;
              T* to = y + first * pixels + pixel * across.input + (start + begin * across.stride);
              if (across.stride == 1) {
                add_rows(from, per_plane, to, pixels, last - first, end - begin);
                continue;
              }
              for (int64_t plane = 0; plane < last - first; ++plane) {
                for (int64_t i = 0; i < end - begin; ++i) {
                  T& sum = to[plane * pixels + i * across.stride];
                  sum = wrapping_add(sum, from[plane * per_plane + i]);
                }
              }
            }
          });
        }
      });
    });
  }

 private:
  kernels::Window window_of(const Operands& operands) const {
    const Shape image = operands.integers(1);
    image.element_count();
    if (image.empty()) fail_argument("image_shape is empty, but must have a size for each axis.");
    return attributes_.window_over(image, operands.integers(2));
  }

  WindowAttributes attributes_;
};

class MaxUnpool final : public Operator {
 public:
  explicit MaxUnpool(const Node& node) : attributes_(node.attributes) { node.attributes.get<Shape>("kernel_shape"); }

  void prepare(Planning& plan) const override {
    require_shape(plan.input(1, {ElementType::Int64}), "the indices", plan.input(0, kFloats).shape());
    const Shape inferred = inferred_shape(plan);
    const Shape shape = plan.has_input(2) ? plan.integers(2) : inferred;
    if (shape.rank() != inferred.rank())
      fail_argument("output_shape is {}, but the input is {}.", shape, plan.input(0));
    plan.set_output(0, plan.input(0).type(), shape);
  }

  void run(Context& context) const override {
    Tensor& output = context.output(0);
    fill_with_zeros(output);
    dispatch_by_size(output.type(), [&]<class T>() {
      for (int64_t i = 0; i < context.input(0).size(); ++i) {
        const int64_t index = context.input(1).data<int64_t>()[i];
        if (index < 0 || index >= output.size())
          fail_argument("the index {} is out of range for an output of {}.", index, output);
        output.data<T>()[index] = context.input(0).data<T>()[i];
      }
    });
  }

 private:
  Shape inferred_shape(const Operands& operands) const {
    ImageShape image = ImageShape::of(operands.input(0), false);
    image.spatial = attributes_.window_making(image.spatial, attributes_.kernel_shape()).input;
    return image.to_shape(false);
  }

  WindowAttributes attributes_;
};

}  // namespace

void register_unfolding(Registry& registry) {
  registry.add<Col2Im>("Col2Im")
      .since(18)
      .inputs(3)
      .plans_with({1, 2})
      .keeps_type()
      .widens(kNarrowNumbers)
      .attributes({"dilations", "pads", "strides"});
  registry.add<MaxUnpool>("MaxUnpool")
      .since(9)
      .inputs(2, 3)
      .plans_with({2})
      .keeps_type()
      .attributes({"kernel_shape", "pads", "strides"});
}

}  // namespace loadstone
