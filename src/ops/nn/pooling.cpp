// The pools, as the standard has them and channels-last. The latter run on SIMD kernels for float32. Everything else is
// a plain loop.
#include <cmath>

#include "base/arithmetic.h"
#include "kernels/dispatch.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/nn/attributes.h"
#include "ops/nn/window.h"
#include "ops/numbers.h"
#include "ops/p_norm.h"
#include "ops/scratch.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class Pooling : public OperatorWith<PoolAttributes> {
 protected:
  explicit Pooling(const Node& node) : OperatorWith(node) {}

  // Whether the input is of one of these types, and laid out for the fast loops.
  bool is_fast(const Context& context, TypeSet types) const {
    const Tensor& input = context.input(0);
    return attributes_.channels_last && types.has(input.type()) && input.size() > 0;
  }

  using Stage = FunctionRef<void(const kernels::Window&, const kernels::ImagePair&, int64_t channels)>;

  // The kernels take one or two axes. A maximum or a sum over a box can be taken an axis at a time, so the last two
  // come first, and each earlier one is then pooled as the rows of an image. Without `images`, it only takes scratch.
  static void in_stages(const Operands& operands, const kernels::Window& window, Scratch& scratch,
                        kernels::ImagePair images, Stage pool) {
    const int64_t channels = operands.input(0).shape().back();
    const kernels::ImagePair whole = images;
    for (int64_t axis = std::max<int64_t>(window.rank() - 2, 0), end = window.rank(); axis >= 0; end = axis--) {
      const int64_t pixels = window.output.product(end, window.rank());
      const auto part = [&](const Shape& values, int64_t across) {
        return end == window.rank() ? values.slice(axis, end) : Shape{values[axis], across};
      };
      const kernels::Window stage = {
          part(window.input, pixels), part(window.output, pixels), part(window.taps, 1),     part(window.stride, 1),
          part(window.dilation, 1),   part(window.pad_before, 0),  part(window.pad_after, 0)};
      images.batch = operands.input(0).shape()[0] * window.input.product(0, axis);
      images.output = axis == 0 ? whole.output
                                : scratch.take<float>(joined(stage.output, {images.batch, channels}).element_count());
      images.output_stride = axis == 0 ? whole.output_stride : channels;
      if (whole.input != nullptr) pool(stage, images, channels);
      images.input = images.output;
      images.input_stride = images.output_stride;
    }
  }

  void reserve_stages(Planning& plan) const {
    if (!attributes_.channels_last || !computes_in_float32(plan.input(0).type()) || !plan.has_output_elements()) return;
    Scratch scratch;
    in_stages(plan, window_of(plan), scratch, {}, [](auto&&...) {});
    scratch.reserve_in(plan);
  }

  static void pool_floats(const Context& context, const kernels::Window& window, Stage pool) {
    Scratch scratch(context);
    in_stages(context, window, scratch, images_of(context), pool);
  }

  kernels::Window window_of(const Operands& operands) const {
    return attributes_.window_over(ImageShape::of(operands.input(0), attributes_.channels_last).spatial,
                                   attributes_.kernel_shape(), true);
  }

  Shape pooled_shape(const Planning& plan) const {
    ImageShape image = ImageShape::of(plan.input(0), attributes_.channels_last);
    image.spatial = window_of(plan).output;
    return image.to_shape(attributes_.channels_last);
  }

  static kernels::ImagePair images_of(const Context& context) {
    return {context.input(0).shape()[0], context.input(0).data<float>(),
            context.input_operand(0).effective_row_stride(), context.output(0).data<float>(),
            context.output_operand(0).effective_row_stride()};
  }

  // One output element, the plane of the input that its window slides over, and the pixels that the window covers.
  struct PoolPlace {
    int64_t output;
    int64_t output_pixel;
    int64_t plane;
    int64_t pixel_step;
    std::span<const int64_t> pixels;
  };

  void for_each_output(const Context& context, const kernels::Window& window,
                       FunctionRef<void(const PoolPlace&)> visit) const {
    // Finding a window's pixels costs more than reading them, so this many planes share the work.
    constexpr int64_t kPlanes = 16;
    constexpr int64_t kLongWindow = 1024;
    const int64_t channels = attributes_.channels_last ? context.input(0).shape().back() : 1;
    const int64_t input_step = attributes_.channels_last ? context.input_operand(0).effective_row_stride() : 1;
    const int64_t output_step = attributes_.channels_last ? context.output_operand(0).effective_row_stride() : 1;
    const int64_t image_size = window.input.element_count() * input_step;
    const int64_t pixels = window.output.element_count();
    if (pixels == 0) return;
    const int64_t planes = context.output(0).size() / pixels;
    const int64_t cost = (16 + 4 * kPlanes) * std::min(window.taps.element_count(), window.input.element_count());
    context.threads().for_ranges(ceil_div(planes, kPlanes) * pixels, cost, [&](int64_t first, int64_t last) {
      std::vector<int64_t> covered;
      for (int64_t i = first; i < last; ++i) {
        const int64_t pixel = i % pixels;
        covered.clear();
        for_each_tap(window, pixel, [&](int64_t, int64_t place) { covered.push_back(place); });
        for (int64_t plane = i / pixels * kPlanes, end = std::min(plane + kPlanes, planes); plane < end; ++plane) {
          if (std::ssize(covered) > kLongWindow) context.threads().throw_if_cancelled();
          const int64_t image = plane / channels;
          const int64_t channel = plane % channels;
          visit({(image * pixels + pixel) * output_step + channel, pixel, image * image_size + channel, input_step,
                 covered});
        }
      }
    });
  }

  template <class T, class Visit>
  static void for_each_value(const Context& context, const PoolPlace& at, const Visit& visit) {
    const T* x = context.input(0).data<T>();
    for (const int64_t pixel : at.pixels) visit(x[at.plane + pixel * at.pixel_step]);
  }
};

class MaxPool final : public Pooling {
 public:
  explicit MaxPool(const Node& node)
      : Pooling(node), column_major_indices_(node.attributes.flag("storage_order", false)) {}

  void prepare(Planning& plan) const override {
    const Shape shape = pooled_shape(plan);
    plan.set_output(0, plan.input(0, kFloats | TypeSet{ElementType::Int8, ElementType::Uint8}).type(), shape);
    plan.set_output(1, ElementType::Int64, shape);
    reserve_stages(plan);
  }

  void run(Context& context) const override {
    const kernels::Window window = window_of(context);
    if (is_fast(context, kFloat32)) {
      return pool_floats(context, window,
                         [&](const kernels::Window& stage, const kernels::ImagePair& images, int64_t channels) {
                           kernels::pool_maximum(kernels::table(), context.threads(), stage, images, channels);
                         });
    }
    if (is_fast(context, kBytes) && window.rank() <= 2) {
      return dispatch<int8_t, uint8_t>(context.input(0).type(), [&]<class T>() { pool_bytes<T>(context, window); });
    }
    dispatch<float, double, int8_t, uint8_t>(context.input(0).type(), [&]<class T>() {
      for_each_output(context, window, [&](const PoolPlace& at) {
        T largest = least_value<T>();
        int64_t place = -1;
        for (const int64_t pixel : at.pixels) {
          const T value = context.input(0).data<T>()[at.plane + pixel * at.pixel_step];
          // As in PyTorch, the last NaN wins.
          if (place >= 0 && !(value > largest) && !std::isnan(value)) continue;
          place = pixel;
          largest = value;
        }
        context.output(0).data<T>()[at.output] = largest;
        if (context.has_output(1))
          context.output(1).data<int64_t>()[at.output] = place < 0 ? -1 : at.plane + index_of(place, window.input);
      });
    });
  }

 private:
  // Over all channels at once, which the compiler vectorizes.
  template <class T>
  static void pool_bytes(const Context& context, const kernels::Window& window) {
    const int64_t channels = context.input(0).shape().back();
    const kernels::WindowAxis down = window.down();
    const kernels::WindowAxis across = window.across();
    const int64_t cost = std::min(down.taps * across.taps, down.input * across.input) * (4 + channels / 8);
    context.threads().for_ranges(context.output(0).size() / channels, cost, [&](int64_t first, int64_t last) {
      T* y = context.output(0).data<T>() + first * channels;
      for (int64_t line = first / across.output; line * across.output < last; ++line) {
        const int64_t begin = std::max<int64_t>(first - line * across.output, 0);
        const int64_t end = std::min(last - line * across.output, across.output);
        std::fill_n(y, (end - begin) * channels, least_value<T>());
        const kernels::TapRange rows = down.taps_inside(line % down.output);
        for (int64_t pixel = begin; pixel < end; ++pixel, y += channels) {
          const kernels::TapRange columns = across.taps_inside(pixel);
          for (int64_t row = rows.first; row < rows.end; ++row) {
            const int64_t start =
                (line / down.output * down.input + down.position(line % down.output, row)) * across.input;
            for (int64_t column = columns.first; column < columns.end; ++column) {
              const T* x = context.input(0).data<T>() + (start + across.position(pixel, column)) * channels;
              std::transform(y, y + channels, x, y, [](T a, T b) { return std::max(a, b); });
            }
          }
        }
      }
    });
  }

  int64_t index_of(int64_t pixel, const Shape& spatial) const {
    if (!column_major_indices_) return pixel;
    int64_t index = 0;
    for (int64_t axis = spatial.rank() - 1; axis >= 0; pixel /= spatial[axis--])
      index = index * spatial[axis] + pixel % spatial[axis];
    return index;
  }

  bool column_major_indices_;
};

class AveragePool final : public Pooling {
 public:
  explicit AveragePool(const Node& node) : Pooling(node) {}

  void prepare(Planning& plan) const override {
    plan.set_output(0, plan.input(0, kFloats).type(), pooled_shape(plan));
    reserve_stages(plan);
  }

  void run(Context& context) const override {
    const kernels::Window window = window_of(context);
    if (is_fast(context, kFloat32) && window.rank() <= 2) {
      return kernels::pool_average(kernels::table(), context.threads(), window, images_of(context),
                                   context.input(0).shape().back(), attributes_.counts_padding);
    }
    if (is_fast(context, kFloat32) && average_in_stages(context, window)) return;
    dispatch_float(context.input(0).type(), [&]<class T>() {
      for_each_output(context, window, [&](const PoolPlace& at) {
        const auto sum_over = [&](double unit) {
          double sum = 0;
          for_each_value<T>(context, at, [&](double value) { sum += value / unit; });
          return sum;
        };
        // Dividing last keeps whole numbers exact, and dividing first keeps a sum from overflowing.
        const double count = std::max(divisor(window, at.output_pixel), 1.0);
        const double sum = sum_over(1);
        context.output(0).data<T>()[at.output] = static_cast<T>(std::isfinite(sum) ? sum / count : sum_over(count));
      });
    });
  }

 private:
  // A mean of means would round whole numbers, so it divides once. Returns false if a sum is not finite.
  bool average_in_stages(const Context& context, const kernels::Window& window) const {
    pool_floats(context, window, [&](const kernels::Window& stage, const kernels::ImagePair& images, int64_t channels) {
      kernels::pool_sum(kernels::table(), context.threads(), stage, images, channels);
    });
    const kernels::ImagePair images = images_of(context);
    const int64_t channels = context.input(0).shape().back();
    const int64_t pixels = window.output.element_count();
    context.threads().for_ranges(images.batch * pixels, 64 + channels, [&](int64_t first, int64_t last) {
      for (int64_t pixel = first; pixel < last; ++pixel) {
        const auto count = static_cast<float>(std::max(divisor(window, pixel % pixels), 1.0));
        for (float& sum : std::span(images.output + pixel * images.output_stride, static_cast<size_t>(channels)))
          sum /= count;
      }
    });
    return kernels::table().are_finite({images.output, images.output_stride}, images.batch * pixels, channels);
  }

  // The part of a window that hangs over the padding, as ceil_mode allows, never counts.
  double divisor(const kernels::Window& window, int64_t output_pixel) const {
    const Shape position = coordinates_of(output_pixel, window.output);
    double count = 1;
    for (int64_t i = 0; i < window.rank(); ++i) {
      const kernels::WindowAxis axis = window.axis(i);
      count *= static_cast<double>(
          (attributes_.counts_padding ? axis.taps_inside_padding(position[i]) : axis.taps_inside(position[i])).count());
    }
    return count;
  }
};

// In opset 1, p was a float.
double exponent_of_pool(const Attributes& attributes) {
  const bool is_real = attributes.has("p") && std::holds_alternative<float>(attributes.entries().at("p"));
  const double p = is_real ? attributes.get<float>("p") : static_cast<double>(attributes.integer("p", 2));
  if (!(p > 0)) fail_graph("the attribute \"p\" is {}, but must be above 0.", p);
  return p;
}

class LpPool final : public Pooling {
 public:
  explicit LpPool(const Node& node) : Pooling(node), p_(exponent_of_pool(node.attributes)) {}

  void prepare(Planning& plan) const override { plan.set_output(0, plan.input(0, kFloats).type(), pooled_shape(plan)); }

  void run(Context& context) const override {
    const kernels::Window window = window_of(context);
    dispatch_float(context.input(0).type(), [&]<class T>() {
      for_each_output(context, window, [&](const PoolPlace& at) {
        context.output(0).data<T>()[at.output] =
            static_cast<T>(p_norm(p_, [&](const auto& visit) { for_each_value<T>(context, at, visit); }));
      });
    });
  }

 private:
  double p_;
};

void expand_global_lp_pool(Expansion& e) {
  const double p = exponent_of_pool(e.attributes());
  Variable* spatial = e("Range", {e.integer(2), e("Size", {e("Shape", {e.input(0)})}), e.integer(1)});
  const auto reduced = [&](std::string_view op, Variable* x) {
    return e(op, {x, spatial}, {{"noop_with_empty_axes", 1}});
  };
  if (p == 1 || p == 2) return e.give(reduced(p == 1 ? "ReduceL1" : "ReduceL2", e.input(0)));
  // Powers are taken relative to the largest value, so that they stay in range. A plane whose largest value is 0,
  // infinity or NaN has that as its norm.
  Variable* sizes = e("Abs", {e("loadstone.Widen", {e.input(0)})});
  Variable* largest = e("Max", {reduced("ReduceMax", sizes), e.like(0, sizes)});
  Variable* sum = reduced("ReduceSum", e("Pow", {e("Div", {sizes, largest}), e.like(p, sizes)}));
  Variable* norm = e("Where", {e("IsNaN", {sum}), largest, e("Mul", {e("Pow", {sum, e.like(1 / p, sizes)}), largest})});
  e.give(e("CastLike", {norm, e.input(0)}));
}

}  // namespace

void register_pooling(Registry& registry) {
  registry.add<MaxPool>("MaxPool").outputs(1, 2).keeps_type().widens(kHalves).channels_last_as("MaxPool").attributes(
      {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "storage_order", "strides"});
  registry.add<AveragePool>("AveragePool")
      .keeps_type()
      .widens(kHalves)
      .channels_last_as("AveragePool")
      .attributes({"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape", "pads", "strides"});
  registry.add<LpPool>("LpPool").keeps_type().widens(kHalves).attributes(
      {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "p", "pads", "strides"});
  registry.expand("GlobalLpPool", expand_global_lp_pool).attributes({"p"});
  registry
      .expand("com.microsoft.NhwcMaxPool",
              [](Expansion& e) { e.become("loadstone.MaxPool", e.node().inputs, e.attributes()); })
      .attributes({"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides"});
  registry.add<MaxPool>("loadstone.MaxPool").widens(kHalves).strided_inputs({0}).strided_outputs();
  registry.add<AveragePool>("loadstone.AveragePool").widens(kHalves).strided_inputs({0}).strided_outputs();
}

}  // namespace loadstone
