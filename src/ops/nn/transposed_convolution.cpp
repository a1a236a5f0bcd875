// ConvTranspose, as an ordinary convolution.
//
// The outputs whose positions are equal modulo the stride, a phase, use the same taps of the kernel. So one
// convolution of stride 1 computes all phases as extra channels, and a copy deals them out. That pads both the
// input and the shorter phases' filters with zeros, which is harmless only while both are finite.
#include <cmath>

#include "base/copy.h"
#include "kernels/convolution.h"
#include "kernels/dispatch.h"
#include "kernels/plain.h"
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

bool are_finite(const Threads& threads, const Tensor& floats) {
  std::atomic<bool> all = true;
  threads.for_ranges(floats.size(), 1, [&](int64_t first, int64_t last) {
    if (!kernels::table().are_finite({floats.data<float>() + first, 0}, 1, last - first)) all = false;
  });
  return all;
}

class ConvTranspose final : public OperatorWith<FilterAttributes> {
 public:
  explicit ConvTranspose(const Node& node) : OperatorWith(node) {}

  void pack(Packing& packing) override {
    const Constant* weight = packing.weight(1);
    if (!is_worth_packing(weight)) return;
    const Phases phases = phases_of(weight->shape());
    packed_ = packing.take(
        1, message("phases of {} and {} in {} groups", phases.stride, phases.dilation, attributes_.groups()),
        [&] { return packed_filters(packing.threads(), weight->shape(), weight->bytes()); });
  }

  void prepare(Planning& plan) const override {
    plan.input(0, kFloats);
    plan.input_like_first(1);
    const Geometry geometry = geometry_of(plan);
    if (plan.has_input(2)) require_shape(plan.input_like_first(2), "the bias", {geometry.output.channels});
    plan.set_output(0, plan.input(0).type(), geometry.output.to_shape(attributes_.channels_last));
    if (!computes_in_float32(plan.input(0).type()) || !plan.has_output_elements()) return;
    Scratch scratch;
    buffers_of(scratch, geometry, plan.thread_count());
    scratch.reserve_in(plan);
  }

  void run(Context& context) const override {
    const Geometry geometry = geometry_of(context);
    if (context.input(0).type() == ElementType::Float64) return spread_doubles(context, geometry);

    Scratch scratch(context);
    Buffers buffers = buffers_of(scratch, geometry, context.threads().count());
    const Threads& threads = context.threads();
    if (!attributes_.channels_last)
      copy_transposed(threads, context.input(0), to_channels_last(context.input(0).rank()), buffers.input);
    const int64_t per_group = geometry.output.channels / attributes_.groups();
    if (context.has_input(2)) copy_region(threads, context.input(2), {0, {per_group, 0, 1}}, buffers.bias);
    const bool is_packed = packed_.type() != ElementType::Undefined;
    const Tensor filters =
        is_packed ? packed_ : packed_filters(threads, context.input(1).shape(), context.input(1).data());
    const Tensor& input = attributes_.channels_last ? context.input(0) : buffers.input;
    const bool is_finite = filters.data<float>()[filters.size() - 1] != 0 && are_finite(threads, input);
    kernels::convolve(
        kernels::table(), threads, geometry.phases.filters, geometry.convolution,
        {geometry.input.batch, input.data<float>(), geometry.input.channels, buffers.phases.data<float>(),
         buffers.bias.size()},
        filters.data<float>(),
        {.bias = context.has_input(2) ? buffers.bias.data<float>() : nullptr, .activation = attributes_.activation},
        buffers.kernel);
    if (attributes_.channels_last && attributes_.groups() == 1 && geometry.convolution.rank() <= 2) {
      deal_out_rows(context, geometry, buffers.phases);
    } else {
      for (int64_t phase = 0; phase < geometry.phases.stride.element_count(); ++phase) {
        threads.throw_if_cancelled();
        deal_out(context, geometry, buffers.phases, phase);
      }
    }
    if (!is_finite) sum_nans_again(context, geometry, input.data<float>(), filters.data<float>());
  }

 private:
  // What depends on the weights alone. `taps` and `filters` are those of the ordinary convolution.
  struct Phases {
    Shape stride, dilation, taps;
    kernels::Filters filters;

    struct Place {
      int64_t phase = 0;
      int64_t tap = 0;
    };

    // Where the ordinary convolution has the kernel's tap with these coordinates.
    Place place_of(const Shape& coordinates) const {
      Place place;
      for (int64_t i = 0; i < coordinates.rank(); ++i) {
        const int64_t distance = coordinates[i] * dilation[i];
        place.phase = place.phase * stride[i] + distance % stride[i];
        place.tap = (place.tap + 1) * taps[i] - 1 - distance / stride[i];
      }
      return place;
    }
  };

  struct Geometry {
    ImageShape input, output;
    Phases phases;
    kernels::Window adjoint;  // The convolution that this is the transpose of. It reads our output.
    kernels::Window convolution;
  };

  struct Buffers {
    Tensor input, bias;
    Tensor phases;  // [batch][spatial axes][group][phase][channel]
    std::byte* kernel;
  };

  Phases phases_of(const Shape& weights) const {
    if (weights.rank() < 3 || weights[0] % attributes_.groups() != 0 || weights.product(2, weights.rank()) == 0) {
      fail_argument("the weights have the shape {}, but need a kernel, and channels that divide into {} groups.",
                    weights, attributes_.groups());
    }
    require_modest_if_empty(weights);
    const int64_t rank = weights.rank() - 2;
    Phases phases = {attributes_.strides(rank), attributes_.dilations(rank)};
    for (int64_t i = 0; i < rank; ++i) {
      // Without channels, every sum is empty, and one tap stands for all.
      const int64_t reach = weights[0] > 0 ? checked_multiply(weights[2 + i] - 1, phases.dilation[i]) : 0;
      phases.taps.push_back(checked_add(reach / phases.stride[i], 1));
    }
    phases.filters = {attributes_.groups(), weights[0] / attributes_.groups(),
                      checked_multiply(weights[1], phases.stride.element_count()), phases.taps.element_count(), rank};
    return phases;
  }

  Geometry geometry_of(const Operands& operands) const {
    const Shape& weights = operands.input(1).shape();
    Geometry geometry = {.input = ImageShape::of(operands.input(0), attributes_.channels_last),
                         .phases = phases_of(weights)};
    if (geometry.input.channels != weights[0])
      fail_argument("the input has {} channels, but the weights {} need {}.", geometry.input.channels, weights,
                    weights[0]);
    const kernels::Window& adjoint = geometry.adjoint =
        attributes_.window_making(geometry.input.spatial, attributes_.taps_of(weights));
    geometry.output = {geometry.input.batch, checked_multiply(weights[1], attributes_.groups()), adjoint.input};

    const Shape ones = Shape::filled(adjoint.rank(), 1);
    kernels::Window& window =
        geometry.convolution = {adjoint.output, ones, geometry.phases.taps, ones, ones, ones, ones};
    for (int64_t i = 0; i < window.rank(); ++i) {
      window.pad_before[i] = window.taps[i] - 1;
      window.output[i] =
          std::max(ceil_div(checked_add(adjoint.pad_before[i], adjoint.input[i]), adjoint.stride[i]), window.input[i]);
      window.pad_after[i] = window.output[i] - window.input[i];
    }
    return geometry;
  }

  Buffers buffers_of(Scratch& scratch, const Geometry& geometry, int thread_count) const {
    const Shape channels = {attributes_.groups(), geometry.phases.stride.element_count(),
                            geometry.output.channels / attributes_.groups()};
    return {scratch.take(ElementType::Float32, attributes_.channels_last ? Shape{0} : geometry.input.to_shape(true)),
            scratch.take(ElementType::Float32, channels),
            scratch.take(ElementType::Float32,
                         joined(joined({geometry.input.batch}, geometry.convolution.output), channels)),
            scratch.take<std::byte>(kernels::convolution_scratch_bytes(
                kernels::table(), geometry.phases.filters, geometry.convolution, geometry.input.batch, thread_count))};
  }

  // One more float follows them, which is 1 if all weights are finite.
  Tensor packed_filters(const Threads& threads, const Shape& shape, const void* bytes) const {
    const Phases phases = phases_of(shape);
    const Shape kernel = shape.slice(2, shape.rank());
    const int64_t taps = kernel.element_count();
    const int64_t inputs = phases.filters.inputs_per_group;
    const Tensor weights = Tensor::borrow(ElementType::Float32, shape, bytes).clone();
    Tensor filters(ElementType::Float32,
                   {attributes_.groups(), phases.stride.element_count(), shape[1], inputs, phases.filters.taps});
    fill_with_zeros(filters);
    const Shape strides = strides_of(filters.shape());
    for (int64_t tap = 0; tap < taps && inputs > 0; ++tap) {
      const auto [phase, mirrored] = phases.place_of(coordinates_of(tap, kernel));
      copy_region(threads, {attributes_.groups(), shape[1], inputs}, weights,
                  {tap, {inputs * shape[1] * taps, taps, shape[1] * taps}}, filters,
                  {phase * strides[1] + mirrored, {strides[0], strides[2], strides[3]}});
    }
    Tensor packed(ElementType::Float32, {kernels::packed_filters_size(kernels::table(), phases.filters) + 1});
    packed.data<float>()[packed.size() - 1] = are_finite(threads, weights) ? 1 : 0;
    kernels::pack_filters(kernels::table(), threads, phases.filters, filters.data(), packed.data<float>());
    return packed;
  }

  // In one group, the phases of the last axis are neighbouring pixels already, so each output row is filled in order.
  static void deal_out_rows(Context& context, const Geometry& geometry, const Tensor& phases) {
    const kernels::WindowAxis down = geometry.adjoint.down();
    const kernels::WindowAxis across = geometry.adjoint.across();
    const int64_t run = across.stride * geometry.output.channels;
    const int64_t row_size = across.input * geometry.output.channels;
    const int64_t skipped = across.pad_before * geometry.output.channels;
    const int64_t runs = geometry.convolution.across().output;
    const int64_t lines = geometry.convolution.down().output;
    context.threads().for_ranges(context.output(0).size(), 1, [&](int64_t done, int64_t last) {
      while (done < last) {
        const int64_t y = done / row_size % down.input + down.pad_before;
        const int64_t x = done % row_size + skipped;
        const int64_t line = done / row_size / down.input * lines + y / down.stride;
        const float* from =
            phases.data<float>() + ((line * runs + x / run) * down.stride + y % down.stride) * run + x % run;
        const int64_t left = std::min(last - done, row_size + skipped - x);
        const bool is_whole = x % run == 0 && left >= run;
        const kernels::RowTarget to = {context.output(0).data<float>() + done, run, is_whole ? left / run : 1,
                                       std::min(left, run - x % run)};
        kernels::table().finish_rows({from, down.stride * run}, {}, to);
        done += to.rows * to.count;
      }
    });
  }

  // Copies a box of [batch][spatial axes][group][channel].
  void deal_out(Context& context, const Geometry& geometry, const Tensor& phases, int64_t phase) const {
    const Shape& stride = geometry.phases.stride;
    const int64_t rank = stride.rank();
    const int64_t per_group = phases.shape().back();
    const Shape source = strides_of(phases.shape());
    Shape target = strides_of(context.output(0).shape());
    if (!attributes_.channels_last) target = permuted(target, to_channels_last(rank + 2));

    Shape box = joined(phases.shape().slice(0, rank + 2), {per_group});
    Region from = {phase * per_group, joined(source.slice(0, rank + 2), {1})};
    Region to = {0, joined(target.slice(0, rank + 1), {per_group * target.back(), target.back()})};
    const Shape residues = coordinates_of(phase, stride);
    for (int64_t i = 0; i < rank; ++i) {
      const int64_t first = ((residues[i] - geometry.adjoint.pad_before[i]) % stride[i] + stride[i]) % stride[i];
      box[1 + i] = ceil_div(std::max<int64_t>(geometry.output.spatial[i] - first, 0), stride[i]);
      from.offset += (first + geometry.adjoint.pad_before[i]) / stride[i] * from.strides[1 + i];
      to.offset += first * to.strides[1 + i];
      to.strides[1 + i] *= stride[i];
    }
    copy_region(context.threads(), box, phases, from, context.output(0), to);
  }

  // One output by the definition, without its bias. `image` is channels-last.
  double sum_of_terms(const Geometry& geometry, const float* image, const float* packed, int64_t channel,
                      const Shape& position) const {
    const kernels::Filters& filters = geometry.phases.filters;
    const int64_t per_group = geometry.output.channels / attributes_.groups();
    const int64_t group = channel / per_group;
    double sum = 0;
    for (int64_t tap = 0; tap < geometry.adjoint.taps.element_count() && !std::isnan(sum); ++tap) {
      const Shape coordinates = coordinates_of(tap, geometry.adjoint.taps);
      int64_t pixel = 0;
      for (int64_t i = 0; i < position.rank() && pixel >= 0; ++i) {
        const kernels::WindowAxis axis = geometry.adjoint.axis(i);
        const int64_t distance = position[i] - axis.position(0, coordinates[i]);
        const bool has_source = distance >= 0 && distance % axis.stride == 0 && distance / axis.stride < axis.output;
        pixel = has_source ? pixel * axis.output + distance / axis.stride : -1;
      }
      if (pixel < 0) continue;
      const auto [phase, mirrored] = geometry.phases.place_of(coordinates);
      const int64_t filter = group * filters.outputs_per_group + phase * per_group + channel % per_group;
      const float* source = image + pixel * geometry.input.channels + group * filters.inputs_per_group;
      for (int64_t c = 0; c < filters.inputs_per_group && !std::isnan(sum); ++c)
        sum += double{source[c]} * kernels::packed_weight(kernels::table(), filters, packed, filter, mirrored, c);
    }
    return sum;
  }

  // A zero that is only padding makes NaN of what is not finite, so each NaN is checked against the definition.
  void sum_nans_again(Context& context, const Geometry& geometry, const float* images, const float* packed) const {
    const int64_t channels = geometry.output.channels;
    const int64_t pixels = geometry.output.spatial.element_count();
    const int64_t image_size = geometry.input.spatial.element_count() * geometry.input.channels;
    auto* output = context.output(0).data<float>();
    context.threads().for_ranges(context.output(0).size(), 64, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        if (!std::isnan(output[i])) continue;
        context.threads().throw_if_cancelled();
        const int64_t channel = (attributes_.channels_last ? i : i / pixels) % channels;
        const Shape position =
            coordinates_of((attributes_.channels_last ? i / channels : i) % pixels, geometry.output.spatial);
        const double sum =
            sum_of_terms(geometry, images + i / channels / pixels * image_size, packed, channel, position);
        const float bias = context.has_input(2) ? context.input(2).data<float>()[channel] : 0;
        output[i] = static_cast<float>(kernels::activate(attributes_.activation, static_cast<float>(sum + bias)));
      }
    });
  }

  // Only the standard's layout: the layout pass leaves float64 alone.
  void spread_doubles(Context& context, const Geometry& geometry) const {
    const int64_t inputs = geometry.input.channels / attributes_.groups();
    const int64_t outputs = geometry.output.channels / attributes_.groups();
    const int64_t input_pixels = geometry.input.spatial.element_count();
    const int64_t output_pixels = geometry.output.spatial.element_count();
    const int64_t taps = geometry.adjoint.taps.element_count();
    context.threads().for_each(geometry.output.batch * geometry.output.channels, [&](int64_t plane, int) {
      const int64_t channel = plane % geometry.output.channels;
      const double* image = context.input(0).data<double>() + plane / outputs * inputs * input_pixels;
      const double* filter =
          context.input(1).data<double>() + (channel / outputs * inputs * outputs + channel % outputs) * taps;
      double* result = context.output(0).data<double>() + plane * output_pixels;
      std::fill_n(result, output_pixels, context.has_input(2) ? context.input(2).data<double>()[channel] : 0);
      for (int64_t source = 0; source < input_pixels && inputs > 0; ++source) {
        context.threads().throw_if_cancelled();
        for_each_tap(geometry.adjoint, source, [&](int64_t tap, int64_t pixel) {
          for (int64_t c = 0; c < inputs; ++c)
            result[pixel] += image[c * input_pixels + source] * filter[c * outputs * taps + tap];
        });
      }
    });
  }

  Tensor packed_;
};

}  // namespace

void register_transposed_convolution(Registry& registry) {
  registry.add<ConvTranspose>("ConvTranspose")
      .inputs(2, 3)
      .keeps_type()
      .widens(kHalves)
      .channels_last_as("ConvTranspose")
      .attributes(
          {"auto_pad", "dilations", "group", "kernel_shape", "output_padding", "output_shape", "pads", "strides"});
  registry.add<ConvTranspose>("loadstone.ConvTranspose").inputs(2, 3);
}

}  // namespace loadstone
