// Convolutions and pools with one or two spatial axes, in either layout.
#include <numeric>

#include "base/arithmetic.h"
#include "gpu/kernels/product.h"
#include "gpu/kernels/windows.h"
#include "ops/nn/attributes.h"

namespace loadstone::gpu {
namespace {

using kernels::WindowAxis;

// With fewer filters in a group, most of the narrowest tile would be idle.
constexpr int64_t kFewestTiledFilters = 8;

void launch_window(KernelContext& context, int kind, shader::DirectWindowParameters parameters, const Memory& filters,
                   const Destination& destination) {
  parameters.has_bias = destination.bias.has_value();
  parameters.has_residual = destination.residual.has_value();
  parameters.alpha = destination.activation.alpha;
  parameters.beta = destination.activation.beta;
  const int64_t taps = int64_t{parameters.window.taps[0]} * parameters.window.taps[1] * parameters.inputs_per_group;
  const std::array<int32_t, 3> constants = {kind, static_cast<int32_t>(destination.activation.function),
                                            taps > shader::kLongestRun};
  context.launch("window", constants, parameters, {destination.output},
                 std::array{context.input_memory(0), filters, destination.bias.value_or(Memory::kNothing),
                            destination.residual.value_or(Memory::kNothing)},
                 groups_for(parameters.count), checked_multiply(parameters.count, (taps + 1) * kMemoryCost));
}

template <int kKind>
Kernel load_pool(LoadContext& load) {
  return [&attributes = attributes_of<PoolAttributes>(load.op)](KernelContext& context) {
    const bool channels_last = attributes.channels_last;
    const ImageShape image = ImageShape::of(context.input(0), channels_last);
    const kernels::Window window = attributes.window_over(image.spatial, attributes.kernel_shape(), true);
    const WindowAxis down = window.down();
    const WindowAxis across = window.across();
    launch_window(
        context, kKind,
        {.window = window_of(window, image.channels, image.channels, channels_last),
         .counted = attributes.counts_padding ? quad(-down.pad_before, -across.pad_before, down.input + down.pad_after,
                                                     across.input + across.pad_after)
                                              : quad(0, 0, down.input, across.input),
         .count = narrow(context.output_shape(0).element_count()),
         .channels = narrow(image.channels),
         .inputs_per_group = 1,
         .outputs_per_group = 1},
        Memory::kNothing, {context.output_memory(0)});
  };
}

// What Conv and ConvTranspose share.
class ConvolutionKernel {
 public:
  ConvolutionKernel(LoadContext& load, bool is_transposed)
      : attributes_(attributes_of<FilterAttributes>(load.op)),
        is_transposed_(is_transposed),
        groups_(attributes_.groups()) {
    const Constant* weight = load.node.constant_input(1);
    if (weight == nullptr || weight->size() == 0 || weight->shape()[0] % groups_ != 0) return;
    const RightLayout layout = layout_of(weight->shape());
    filters_ = RightMatrix::of_floats(load, message("{} in {} groups", load.node.op_type, groups_), layout,
                                      is_direct(layout) ? RightMatrix::Order::Columns : RightMatrix::Order::Depth);
  }

  void operator()(KernelContext& context) const { is_transposed_ ? spread(context) : convolve(context); }

 private:
  void convolve(KernelContext& context) const {
    using enum RightLayout::Axis;
    const RightLayout layout = layout_of(context.input(1).shape());
    const auto [input, output, filters, window] =
        attributes_.geometry_of(context.input(0), attributes_.channels_last, context.input(1).shape());
    Product product =
        product_of(window_of(window, input.channels, output.channels, attributes_.channels_last), layout, input.batch);
    product.tap_steps = {window.across().taps, 1};
    const Shape shape = output.to_shape(attributes_.channels_last);
    with_epilogue(context, shape, attributes_.activation, [&](const Destination& destination) {
      for (const RightSlice& slice : filters_.slices(context, layout)) {
        if (!is_direct(layout)) {
          multiply(context, product, slice, destination);
          continue;
        }
        const Shape& steps = slice.layout.steps;
        product.window.filter_steps =
            quad(product.tap_steps[0] * steps[kTap], steps[kTap], steps[kChannel], steps[kColumn]);
        launch_window(context, shader::kWindowFilter,
                      {.window = product.window,
                       .count = narrow(shape.element_count()),
                       .channels = narrow(output.channels),
                       .inputs_per_group = narrow(layout.sizes[kChannel]),
                       .outputs_per_group = narrow(layout.sizes[kColumn]),
                       .filter_group_step = narrow(steps[kGroup])},
                      slice.memory, destination);
      }
    });
  }

  // The outputs whose positions are equal modulo the stride, a phase, are an ordinary convolution with some of the
  // taps.
  void spread(KernelContext& context) const {
    const Shape& weights = context.input(1).shape();
    const RightLayout layout = layout_of(weights);
    const ImageShape input = ImageShape::of(context.input(0), attributes_.channels_last);
    const kernels::Window adjoint = attributes_.window_making(input.spatial, attributes_.taps_of(weights));
    const shader::WindowParameters whole =
        window_of(adjoint, weights[1] * groups_, input.channels, attributes_.channels_last);
    const shader::ivec4& steps = whole.input_steps;
    const WindowAxis down = adjoint.down();
    const WindowAxis across = adjoint.across();
    with_epilogue(context, context.output_shape(0), attributes_.activation, [&](const Destination& destination) {
      for (int64_t y = 0; y < std::min(down.stride, down.input); ++y) {
        for (int64_t x = 0; x < std::min(across.stride, across.input); ++x) {
          const Phase row(down, y), column(across, x);
          const shader::ivec4 output_steps = quad(steps[0], steps[1] * std::min(down.stride, down.input),
                                                  steps[2] * std::min(across.stride, across.input), steps[3]);
          Product product =
              product_of(window_of(row.window, column.window, whole.output_steps, output_steps), layout, input.batch);
          product.first_tap = row.first_tap * across.taps + column.first_tap;
          product.tap_steps = {row.tap_step * across.taps, column.tap_step};
          product.output_offset = y * steps[1] + x * steps[2];
          for (const RightSlice& slice : filters_.slices(context, layout))
            multiply(context, product, slice, destination);
        }
      }
    });
  }

  struct Phase {
    Phase(const WindowAxis& adjoint, int64_t first_output) {
      const int64_t common = std::gcd(adjoint.stride, adjoint.dilation);
      const auto distance = [&] { return first_output + adjoint.pad_before - first_tap * adjoint.dilation; };
      while (first_tap < adjoint.taps && distance() % adjoint.stride != 0) ++first_tap;
      tap_step = std::min(adjoint.stride / common, adjoint.taps);
      window = {.input = adjoint.output,
                .output = ceil_div(adjoint.input - first_output, adjoint.stride),
                .taps = ceil_div(adjoint.taps - first_tap, tap_step),
                .dilation = -adjoint.dilation / common,
                .pad_before = -distance() / adjoint.stride};
    }

    int64_t first_tap = 0;
    int64_t tap_step;
    WindowAxis window;
  };

  RightLayout layout_of(const Shape& weights) const {
    const int64_t taps = weights.product(2, weights.rank());
    const int64_t per_group = weights[0] / groups_;
    const int64_t filter = weights[1] * taps;
    if (is_transposed_) return {{taps, per_group, groups_, weights[1]}, {1, filter, per_group * filter, taps}};
    return {{taps, weights[1], groups_, per_group}, {1, taps, per_group * filter, filter}};
  }

  bool is_direct(const RightLayout& layout) const {
    return !is_transposed_ && groups_ > 1 && layout.sizes[RightLayout::kColumn] < kFewestTiledFilters;
  }

  Product product_of(const shader::WindowParameters& window, const RightLayout& layout, int64_t items) const {
    return {.window = window,
            .rows = items * window.sizes[2] * window.sizes[3],
            .batch = {groups_},
            .left_steps = {layout.sizes[RightLayout::kChannel] * window.input_steps[3]},
            .right_steps = {1},
            .output_steps = {layout.sizes[RightLayout::kColumn] * window.output_steps[3]}};
  }

  const FilterAttributes& attributes_;
  bool is_transposed_;
  int64_t groups_;
  RightMatrix filters_;
};

}  // namespace

void add_convolution_kernels(KernelSet& kernels) {
  const auto refusal_of_filters = [](const Node& node, const Operator&) {
    return refusal_of_spatial_axes(node.inputs[1]->rank() - 2);
  };
  const auto refusal_of_pool = [](const Node& node, const Operator& op) {
    if (node.outputs.size() > 1) return std::string("it gives indices");
    return refusal_of_spatial_axes(attributes_of<PoolAttributes>(op).kernel_shape().rank());
  };
  for (const std::string domain : {"", "loadstone."}) {
    for (const bool is_transposed : {false, true}) {
      kernels
          .add(domain + (is_transposed ? "ConvTranspose" : "Conv"),
               [=](LoadContext& load) { return ConvolutionKernel(load, is_transposed); })
          .multiplies({0, 1})
          .unless(refusal_of_filters);
    }
    kernels.add(domain + "MaxPool", load_pool<shader::kWindowMaximum>).unless(refusal_of_pool);
    kernels.add(domain + "AveragePool", load_pool<shader::kWindowAverage>).unless(refusal_of_pool);
  }
}

}  // namespace loadstone::gpu
