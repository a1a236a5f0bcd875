#include "kernels/convolution.h"

#include "kernels/dispatch.h"
#include "ops/families.h"
#include "ops/nn/attributes.h"
#include "ops/nn/empty_operands.h"
#include "ops/nn/fused_epilogue.h"
#include "ops/nn/window.h"
#include "ops/numbers.h"
#include "ops/scratch.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

// The standard's Conv, and the channels-last one with an epilogue that the layout pass puts in its place.
// The weights have the standard's layout in both.
class Conv final : public OperatorWith<FilterAttributes> {
 public:
  explicit Conv(const Node& node) : OperatorWith(node), epilogue_(attributes_.activation) {}

  void pack(Packing& packing) override {
    const Constant* narrow = packing.narrow_weight(1);
    const Constant* weight = narrow != nullptr ? narrow : packing.weight(1);
    if (!is_worth_packing(weight)) return;
    const kernels::Filters filters = attributes_.filters_of(weight->shape());
    if (!kernels::can_stay_narrow(kernels::table(), filters)) weight = packing.weight(1);
    if (weight == nullptr) return;
    format_ = format_of(weight->type());
    packed_ = packing.take(1, message("filters in {} groups", filters.groups),
                           kernels::packed_filters_size(kernels::table(), filters, format_), [&](float* packed) {
                             kernels::pack_filters(kernels::table(), packing.threads(), filters, weight->bytes(),
                                                   packed, format_);
                           });
  }

  void prepare(Planning& plan) const override {
    plan.input(0, kFloats);
    plan.input_like_first(1);
    const Geometry geometry = geometry_of(plan);
    if (plan.has_input(kBiasInput))
      require_shape(plan.input_like_first(kBiasInput), "the bias", {geometry.output.channels});
    FusedEpilogue::prepare(plan, geometry.output.to_shape(attributes_.channels_last),
                           plan.has_input(kResidualInput) &&
                               kernels::can_overwrite_residual(kernels::table(), geometry.filters, geometry.window,
                                                               geometry.input.batch, {packed_.data(), format_}));
    if (!computes_in_float32(plan.input(0).type()) || !plan.has_output_elements()) return;
    Scratch scratch;
    buffers_of(plan, geometry, scratch, plan.thread_count());
    scratch.reserve_in(plan);
  }

  void run(Context& context) const override {
    const Geometry geometry = geometry_of(context);
    if (context.input(0).type() == ElementType::Float64) return convolve_doubles(context, geometry);

    const kernels::KernelTable& table = kernels::table();
    Scratch scratch(context);
    const Buffers buffers = buffers_of(context, geometry, scratch, context.threads().count());
    if (!is_packed())
      kernels::pack_filters(table, context.threads(), geometry.filters, context.input(1).data(), buffers.filters);
    const kernels::StoredFloats filters = {is_packed() ? packed_.data<float>() : buffers.filters, format_};
    const auto convolve = [&](const Operand& input, float* output, int64_t stride, const kernels::Epilogue& epilogue) {
      kernels::convolve(
          table, context.threads(), geometry.filters, geometry.window,
          {geometry.input.batch, input.tensor.data<float>(), input.effective_row_stride(), output, stride}, filters,
          epilogue, buffers.kernel);
    };
    if (attributes_.channels_last) {
      return epilogue_.run(context, geometry.output.to_shape(true),
                           [&](float* output, int64_t stride, const kernels::Epilogue& epilogue) {
                             convolve(context.input_operand(0), output, stride, epilogue);
                           });
    }

    const Shape order = to_channels_last(context.input(0).rank());
    Operand input = {Tensor::borrow(ElementType::Float32, geometry.input.to_shape(true), buffers.input)};
    Tensor output = Tensor::borrow(ElementType::Float32, geometry.output.to_shape(true), buffers.output);
    copy_transposed(context.threads(), context.input(0), order, input.tensor);
    convolve(input, output.data<float>(), geometry.output.channels,
             {.bias = context.has_input(kBiasInput) ? context.input(kBiasInput).data<float>() : nullptr});
    copy_transposed(context.threads(), output, inverse_permutation(order), context.output(0));
  }

 private:
  using Geometry = ConvolutionGeometry;

  struct Buffers {
    float* filters;  // Unless they were packed at load.
    float* input;    // This and the next are channels-last copies, for the standard's layout.
    float* output;
    std::byte* kernel;
  };

  bool is_packed() const { return packed_.type() != ElementType::Undefined; }

  Geometry geometry_of(const Operands& operands) const {
    return attributes_.geometry_of(operands.input(0), attributes_.channels_last, operands.input(1).shape());
  }

  Buffers buffers_of(const Operands& operands, const Geometry& geometry, Scratch& scratch, int thread_count) const {
    const kernels::KernelTable& table = kernels::table();
    return {scratch.take<float>(is_packed() ? 0 : kernels::packed_filters_size(table, geometry.filters)),
            scratch.take<float>(attributes_.channels_last ? 0 : operands.input(0).size()),
            scratch.take<float>(attributes_.channels_last ? 0 : geometry.output.to_shape(false).element_count()),
            scratch.take<std::byte>(kernels::convolution_scratch_bytes(table, geometry.filters, geometry.window,
                                                                       geometry.input.batch, thread_count))};
  }

  // Only the standard's layout: the layout pass leaves float64 alone.
  static void convolve_doubles(Context& context, const Geometry& geometry) {
    const kernels::Filters& filters = geometry.filters;
    const int64_t input_pixels = geometry.input.spatial.element_count();
    const int64_t output_pixels = geometry.output.spatial.element_count();
    const int64_t depth = filters.inputs_per_group * filters.taps;
    context.threads().for_ranges(context.output(0).size(), depth * 4, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const int64_t plane = i / output_pixels;
        const int64_t channel = plane % geometry.output.channels;
        const double* image = context.input(0).data<double>() +
                              plane / filters.outputs_per_group * filters.inputs_per_group * input_pixels;
        const double* filter = context.input(1).data<double>() + channel * depth;
        double sum = context.has_input(kBiasInput) ? context.input(kBiasInput).data<double>()[channel] : 0;
        for_each_tap(geometry.window, i % output_pixels, [&](int64_t tap, int64_t pixel) {
          for (int64_t c = 0; c < filters.inputs_per_group; ++c)
            sum += image[c * input_pixels + pixel] * filter[c * filters.taps + tap];
        });
        context.output(0).data<double>()[i] = sum;
      }
    });
  }

  FusedEpilogue epilogue_;
  Tensor packed_;
  kernels::FloatFormat format_ = kernels::FloatFormat::Float32;
};

}  // namespace

void register_convolution(Registry& registry) {
  registry.add<Conv>("Conv")
      .inputs(2, 3)
      .keeps_type()
      .widens(kHalves)
      .channels_last_as("Conv")
      .upgrade(skip_unread_pixels)
      .attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
  registry.add<Conv>("loadstone.Conv").inputs(2, 4).strided_inputs({0, kResidualInput}).strided_outputs();
}

}  // namespace loadstone
