// Convolution of 8-bit images, and the operators that are spellings of it.
#include "kernels/dispatch.h"
#include "kernels/window_rows.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/nn/empty_operands.h"
#include "ops/quantized/integer_attributes.h"
#include "ops/scratch.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

// The weights have the standard's layout, whichever the images have.
class IntegerConv final : public OperatorWith<IntegerConvAttributes> {
 public:
  explicit IntegerConv(const Node& node) : OperatorWith(node) {}

  void pack(Packing& packing) override {
    const Constant* weight = packing.constant(kRightFactor);
    if (!is_worth_packing(weight) || !kBytes.has(weight->type())) return;
    const Filters filters = filters_of(weight->shape());
    packed_ = packing.take(
        kRightFactor, message("bytes in {} groups of {} segments", attributes_.groups(), filters.layout.segment_count),
        [&] {
          Tensor packed(ElementType::Uint8, {filters.products, filters.bytes});
          pack_filters(packing.threads(), filters, weight->type(), weight->bytes(), packed.data());
          return packed;
        });
  }

  void prepare(Planning& plan) const override {
    const ConvolutionGeometry geometry =
        attributes_.geometry_of(plan.input(kLeftFactor), attributes_.channels_last, plan.input(kRightFactor).shape());
    FusedIntegerEpilogue::prepare(plan, geometry.output.channels, geometry.output.to_shape(attributes_.channels_last));
    for (const int input : {kLeftZeroPoint, kLeftScale}) {
      if (plan.has_input(input)) require_one_element(plan.input(input), "the input's scale or zero point");
    }
    for (const int input : {kRightZeroPoint, kRightScale}) {
      if (plan.has_input(input) && plan.input(input).size() != 1)
        require_shape(plan.input(input), "the weights' scale or zero point", {geometry.output.channels});
    }
    if (!plan.has_output_elements()) return;
    Scratch scratch;
    buffers_of(plan, geometry, scratch);
    scratch.reserve_in(plan);
  }

  void run(Context& context) const override {
    const Threads& threads = context.threads();
    const Tensor& weights = context.input(kRightFactor);
    const ConvolutionGeometry geometry =
        attributes_.geometry_of(context.input(kLeftFactor), attributes_.channels_last, weights.shape());
    const Filters filters = filters_of(weights.shape());
    Scratch scratch(context);
    const Buffers buffers = buffers_of(context, geometry, scratch);
    if (!is_packed()) pack_filters(threads, filters, weights.type(), weights.data(), buffers.packed);
    const IntegerParameters parameters(context);
    const uint8_t* image = readable_image(context, geometry, buffers, parameters.left_zero_point(context, 0));
    Tensor output = attributes_.channels_last
                        ? context.output(0)
                        : Tensor::borrow(context.output(0).type(), geometry.output.to_shape(true), buffers.output);

    const kernels::WindowRows windows = kernels::describe_windows(
        geometry.window, geometry.input.batch, geometry.input.channels, filters.joins_taps, buffers.tables);
    const int64_t columns = filters.layout.columns;
    kernels::share_products(
        threads, filters.products, output.size() / filters.products * filters.layout.depth(),
        [&](int64_t group, const Threads& own, int) {
          const std::byte* packed = (is_packed() ? packed_.data() : buffers.packed) + group * filters.bytes;
          kernels::multiply(kernels::integer_table(), own,
                            {.left = image + group * weights.shape()[1],
                             .rows = windows.rows,
                             .segments = windows.segments.data(),
                             .layout = filters.layout,
                             .packed_right = packed,
                             .output = output.data() + group * columns * bits_of(output.type()) / 8,
                             .output_stride = geometry.output.channels,
                             .epilogue = attributes_.epilogue.epilogue(
                                 context, parameters, {filters.layout, packed, 0, group * columns},
                                 buffers.steps + group * FusedIntegerEpilogue::memory_size(columns))});
        });
    if (!attributes_.channels_last)
      copy_transposed(threads, output, inverse_permutation(to_channels_last(output.rank())), context.output(0));
  }

 private:
  // One product for each group, or one for all if they are depthwise.
  struct Filters {
    kernels::IntegerLayout layout;
    int64_t products;
    int64_t taps;
    bool joins_taps;
    int64_t bytes = 0;  // Of one product's packed form.
  };

  struct Buffers {
    std::byte* packed;
    std::byte* transposed;
    std::byte* padded;
    std::byte* output;
    std::byte* tables;
    int32_t* steps;
  };

  bool is_packed() const { return packed_.type() != ElementType::Undefined; }

  Filters filters_of(const Shape& weights) const {
    const kernels::Filters plain = attributes_.filters_of(weights);
    const bool depthwise = plain.groups > 1 && plain.inputs_per_group == 1 && plain.outputs_per_group == 1;
    const bool joins_taps =
        plain.groups == 1 && weights.element_count() > 0 && attributes_.dilations(plain.spatial_rank).back() == 1;
    const int64_t joined_taps = joins_taps ? weights.back() : 1;
    Filters filters = {{plain.taps / joined_taps, plain.inputs_per_group * joined_taps,
                        depthwise ? plain.groups : plain.outputs_per_group, depthwise},
                       depthwise ? 1 : plain.groups,
                       plain.taps,
                       joins_taps};
    filters.bytes = kernels::packed_bytes(kernels::integer_table(), filters.layout);
    return filters;
  }

  static void pack_filters(const Threads& threads, const Filters& filters, ElementType type, const void* weights,
                           std::byte* packed) {
    const int64_t depth = filters.layout.depth();
    for (int64_t group = 0; group < filters.products; ++group) {
      kernels::pack(kernels::integer_table(), threads, filters.layout,
                    {static_cast<const std::byte*>(weights) + group * filters.layout.columns * depth,
                     type == ElementType::Int8, 1, depth, filters.taps},
                    packed + group * filters.bytes);
    }
  }

  // The kernels read the image where it lies if it is unsigned, needs no padding, and has segments of whole fours.
  bool copies_image(const Operands& operands, const kernels::Window& window) const {
    const kernels::IntegerLayout layout = filters_of(operands.input(kRightFactor).shape()).layout;
    return operands.input(kLeftFactor).type() == ElementType::Int8 || kernels::padded_extent(window) != window.input ||
           (!layout.depthwise && layout.segment_depth % 4 != 0);
  }

  Buffers buffers_of(const Operands& operands, const ConvolutionGeometry& geometry, Scratch& scratch) const {
    const Filters filters = filters_of(operands.input(kRightFactor).shape());
    const int64_t padded =
        joined(kernels::padded_extent(geometry.window), {geometry.input.batch, geometry.input.channels})
            .element_count();
    return {scratch.take<std::byte>(is_packed() ? 0 : checked_multiply(filters.products, filters.bytes)),
            scratch.take<std::byte>(attributes_.channels_last ? 0 : operands.input(kLeftFactor).size()),
            scratch.take<std::byte>(
                copies_image(operands, geometry.window) ? checked_add(padded, kernels::kIntegerOverread) : 0),
            reinterpret_cast<std::byte*>(
                scratch.take<int32_t>(attributes_.channels_last ? 0 : geometry.output.to_shape(true).element_count())),
            scratch.take<std::byte>(kernels::window_table_bytes(geometry.window)),
            scratch.take<int32_t>(FusedIntegerEpilogue::memory_size(geometry.output.channels))};
  }

  const uint8_t* readable_image(const Context& context, const ConvolutionGeometry& geometry, const Buffers& buffers,
                                uint8_t zero_point) const {
    Tensor image = context.input(kLeftFactor);
    if (!attributes_.channels_last) {
      image = Tensor::borrow(image.type(), geometry.input.to_shape(true), buffers.transposed);
      copy_transposed(context.threads(), context.input(kLeftFactor), to_channels_last(image.rank()), image);
    }
    if (!copies_image(context, geometry.window)) return image.data<uint8_t>();
    const bool is_signed = image.type() == ElementType::Int8;
    const int64_t channels = geometry.input.channels;
    kernels::copy_padded(context.threads(), geometry.window, geometry.input.batch, image.data(), channels, channels,
                         static_cast<std::byte>(is_signed ? zero_point ^ 128 : zero_point), buffers.padded);
    auto* padded = reinterpret_cast<uint8_t*>(buffers.padded);
    if (is_signed)
      flip_signs(context.threads(), padded, padded,
                 geometry.input.batch * kernels::padded_extent(geometry.window).element_count() * channels);
    return padded;
  }

  Tensor packed_;
};

void become_integer_conv(Expansion& e, std::vector<Variable*> inputs) {
  e.become("loadstone.IntegerConv", std::move(inputs),
           e.attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides", "channels_last"}));
}

void expand_qlinear_conv(Expansion& e) {
  become_integer_conv(
      e, {e.input(0), e.input(3), e.input(2), e.input(5), e.input(1), e.input(4), e.input(8), e.input(6), e.input(7)});
}

}  // namespace

void register_integer_convolution(Registry& registry) {
  registry.add<IntegerConv>("loadstone.IntegerConv")
      .inputs(2, kIntegerInputCount)
      .widens(kHalves)
      .upgrade(skip_unread_pixels)
      .channels_last_as("IntegerConv");
  registry.expand("ConvInteger", [](Expansion& e) { become_integer_conv(e, e.node().inputs); })
      .since(10)
      .inputs(2, 4)
      .attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
  registry.expand("QLinearConv", expand_qlinear_conv)
      .since(10)
      .inputs(8, 9)
      .attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
  registry.expand("com.microsoft.QLinearConv", expand_qlinear_conv)
      .inputs(8, 9)
      .attributes({"auto_pad", "channels_last", "dilations", "group", "kernel_shape", "pads", "strides"});
}

}  // namespace loadstone
