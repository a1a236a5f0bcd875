// Kernels for int8 and uint8: quantizing, dequantizing, and products with exact sums.
#include <bit>

#include "base/arithmetic.h"
#include "gpu/kernels/passes.h"
#include "gpu/kernels/product.h"
#include "gpu/kernels/tiling.h"
#include "gpu/kernels/windows.h"
#include "ops/quantized/integer_attributes.h"
#include "ops/quantized/quantization.h"
#include "ops/strided_copy.h"

namespace loadstone::gpu {
namespace {

View scalar_view(const Memory& memory) { return View::dense(memory, {}); }

// Zero if the input is left out. If it has several elements, they have this shape.
View parameter_view(KernelContext& context, int input, const Shape& shape) {
  const bool has_several = context.has_input(input) && context.input(input).size() != 1;
  return View::dense(context.input_memory(input), has_several ? shape : Shape());
}

// To the type of output 0.
MapStep quantizing(const KernelContext& context, int value, int zero_point) {
  const float least = context.outputs()[0]->tensor.type() == ElementType::Int8 ? -128 : 0;
  return {shader::kQuantize, {value, zero_point}, least, least + 255};
}

std::vector<View> linear_map_inputs(KernelContext& context, int64_t axis) {
  const Shape& shape = context.input(0).shape();
  Shape along_axis;
  if (context.input(1).size() != 1)
    along_axis =
        joined({context.input(1).size()}, Shape::filled(shape.rank() - 1 - normalize_axis(axis, shape.rank()), 1));
  return {input_view(context, 0), parameter_view(context, 1, along_axis), parameter_view(context, 2, along_axis)};
}

Kernel load_quantize(LoadContext& load) {
  return [axis = attributes_of<LinearMapAttributes>(load.op).axis](KernelContext& context) {
    map(context, linear_map_inputs(context, axis), {{shader::kDiv, {0, 1}}, quantizing(context, ~0, 2)},
        output_view(context, 0));
  };
}

Kernel load_dequantize(LoadContext& load) {
  return [axis = attributes_of<LinearMapAttributes>(load.op).axis](KernelContext& context) {
    map(context, linear_map_inputs(context, axis), {{shader::kSub, {0, 2}}, {shader::kMul, {~0, 1}}},
        output_view(context, 0));
  };
}

std::string refusal_of_linear_map(const Node& node, const Operator& op) {
  const auto& attributes = attributes_of<LinearMapAttributes>(op);
  if (attributes.block_size > 0) return "it has a scale for each block";
  if (!node.is("QuantizeLinear")) return "";
  if (!kBytes.has(node.outputs[0]->type())) return "its output's type is not known before a run";
  const ElementType precision =
      attributes.precision != ElementType::Undefined ? attributes.precision : node.inputs[1]->type();
  return kHalves.has(precision) ? message("it divides in {}", precision) : "";
}

// The range holds every number and 0.
void quantize_dynamically(KernelContext& context) {
  const View input = input_view(context, 0);
  const auto extreme = [&](int fold) {
    return scalar_view(
        reduce(context, input, Shape::filled(input.shape.rank(), 1), {fold, shader::kTermNumber}).memory);
  };
  const View low = extreme(shader::kMin);
  const View zero = scalar_view(Memory::kNothing);
  const View scale = output_view(context, 1);
  const View zero_point = output_view(context, 2);
  map(context, {extreme(shader::kMax), low, zero},
      {{shader::kMax, {0, 2}},
       {shader::kMin, {1, 2}},
       {shader::kSub, {~0, ~1}},
       {shader::kConstant, {}, 255},
       {shader::kDiv, {~2, ~3}},
       {shader::kConstant, {}, 1},
       {shader::kWhere, {~2, ~4, ~5}}},
      scale);
  map(context, {low, scale, zero},
      {{shader::kMin, {0, 2}}, {shader::kNeg, {~0}}, {shader::kDiv, {~1, 1}}, quantizing(context, ~2, 2)}, zero_point);
  map(context, {input, scale, zero_point}, {{shader::kDiv, {0, 1}}, quantizing(context, ~0, 2)},
      output_view(context, 0));
}

// A product of bytes. The views of its scales broadcast to `shape`, which has the output's elements.
struct IntegerProduct {
  shader::ProductParameters parameters;
  Memory right, left_zeros, right_zeros;
  Shape shape;
  View left_scales, right_scales, bias;
};

// (sum + whole bias) * scales + float bias, in units of the output's scale.
void apply_scales(KernelContext& context, const IntegerProduct& product, const View& sums,
                  const FusedIntegerEpilogue& epilogue, bool has_float_bias) {
  enum Input { kSums, kLeft, kRight, kUnit, kZeroPoint, kBias };
  const bool gives_bytes = context.has_input(kOutputScale);
  std::vector<MapStep> steps = {{shader::kAffine, {kLeft}, epilogue.alpha()}};
  const auto last = [&] { return ~(narrow(std::ssize(steps)) - 1); };
  steps.push_back({shader::kMul, {last(), kRight}});
  if (gives_bytes) steps.push_back({shader::kDiv, {last(), kUnit}});
  steps.push_back({shader::kMul, {kSums, last()}});
  if (has_float_bias) {
    const int scaled = last();
    if (gives_bytes) steps.push_back({shader::kDiv, {kBias, kUnit}});
    steps.push_back({shader::kAdd, {scaled, gives_bytes ? last() : kBias}});
  }
  steps.push_back(gives_bytes ? quantizing(context, last(), kZeroPoint) : step_of(epilogue.activation(), last()));
  map(context,
      {sums, product.left_scales, product.right_scales, scalar_view(context.input_memory(kOutputScale)),
       scalar_view(context.input_memory(kOutputZeroPoint)),
       has_float_bias ? product.bias : scalar_view(Memory::kNothing)},
      steps, View::dense(context.output_memory(0), product.shape));
}

// Swaps the last two of these three axes of a constant right factor, so that its depth lies side by side.
Tensor pack_bytes(LoadContext& load, const Shape& shape) {
  return load.take(kRightFactor, message("bytes of {} by depth", shape), [&] {
    const Tensor& given = load.node.constant_input(kRightFactor)->tensor();
    Tensor packed(given.type(), given.shape());
    copy_region(load.threads, shape, given, {0, strides_of(shape)}, packed, {0, {shape[1] * shape[2], 1, shape[1]}});
    return packed;
  });
}

void multiply_bytes(KernelContext& context, IntegerProduct product, const FusedIntegerEpilogue& epilogue) {
  shader::ProductParameters& parameters = product.parameters;
  set_divisors(parameters);
  const bool has_bias = context.has_input(kIntegerBias);
  const bool has_whole_bias = has_bias && context.input(kIntegerBias).type() == ElementType::Int32;
  parameters.bias_column_step = has_whole_bias && context.input(kIntegerBias).size() > 1;
  parameters.bias_step *= parameters.bias_column_step;
  const bool has_scales = context.has_input(kLeftScale);
  const int64_t size = product.shape.element_count();
  const Memory sums = has_scales ? context.scratch(size) : context.output_memory(0);
  // The sums of a longer depth may not fit 32 bits, so its parts are added in 64.
  parameters.part_depth = static_cast<int>(std::bit_floor(static_cast<uint64_t>(kernels::kDeepestInt32Sum)));
  parameters.parts = std::max(ceil_div(parameters.depth, parameters.part_depth), 1);
  const Memory parts = parameters.parts > 1 ? context.scratch(parameters.parts * size, ElementType::Int64) : sums;

  const bool has_matrices = context.may_take(kByteProducts);
  const Tile tile = has_matrices ? kMediumMatrixTile : kMediumTile;
  const int64_t groups = tile.count_in(parameters);
  context.launch(has_matrices ? "matrix_integer_product" : "integer_product",
                 std::array{chunk_traits_of(parameters, 16, 16), 0, 0, tile.sizes[0], tile.sizes[1], tile.sizes[2]},
                 parameters, {parts},
                 std::array{context.input_memory(kLeftFactor), product.right, product.left_zeros, product.right_zeros,
                            has_whole_bias ? product.bias.memory : Memory::kNothing},
                 groups,
                 groups * tile.rows * tile.columns * (std::min(parameters.depth, parameters.part_depth) + kMemoryCost));
  if (parameters.parts > 1) {
    const View totals = reduce(context, View::dense(parts, {parameters.parts, size}), {1, 0}, {},
                               context.scratch(size, ElementType::Int64));
    copy(context, totals, View::dense(sums, totals.shape));
  }
  if (has_scales)
    apply_scales(context, product, View::dense(sums, product.shape), epilogue, has_bias && !has_whole_bias);
}

Kernel load_integer_matmul(LoadContext& load) {
  const auto& attributes = attributes_of<IntegerMatMulAttributes>(load.op);
  const Constant* weight = load.node.constant_input(kRightFactor);
  const bool packs =
      weight != nullptr && weight->shape().rank() == 2 && weight->size() > 0 && !attributes.right_transposed;
  return [&attributes, packs,
          packed = packs ? pack_bytes(load, joined({1}, weight->shape())) : Tensor()](KernelContext& context) {
    const ProductLayout layout = attributes.layout_of(context);
    const auto view_of = [&](int input) {
      return parameter_view(
          context, input,
          context.has_input(input) ? IntegerMatMulAttributes::oriented(context.input(input).shape(), input) : Shape());
    };
    // The shader takes one zero point, or one for each row or column of each product.
    const auto spread = [&](int input) {
      const View given = view_of(input);
      const Shape whole = IntegerMatMulAttributes::parameter_shape(layout, input);
      if (given.shape.empty() || given.shape.element_count() == whole.element_count()) return given.memory;
      const Memory dense = context.scratch(whole.element_count(), ElementType::Int32);
      copy(context, given, View::dense(dense, whole));
      return dense;
    };
    Shape shape = IntegerMatMulAttributes::parameter_shape(layout, kLeftScale);
    shape.back() = layout.columns;
    View right_scales = view_of(kRightScale);
    if (layout.batch.empty() && !right_scales.shape.empty())
      right_scales = View::dense(right_scales.memory, {layout.columns});
    IntegerProduct product = {{.window = window_of_matrix(layout.depth, 1, layout.columns),
                               .products = narrow(layout.batch.element_count()),
                               .rows = narrow(layout.rows),
                               .columns = narrow(layout.columns),
                               .channels = narrow(std::max<int64_t>(layout.depth, 1)),
                               .depth = narrow(layout.depth),
                               .left_zero_step = !view_of(kLeftZeroPoint).shape.empty(),
                               .right_zero_step = !view_of(kRightZeroPoint).shape.empty()},
                              packs ? memory_of_weight(packed) : context.input_memory(kRightFactor),
                              spread(kLeftZeroPoint),
                              spread(kRightZeroPoint),
                              shape,
                              view_of(kLeftScale),
                              right_scales,
                              parameter_view(context, kIntegerBias, {layout.columns})};
    product.parameters.window.filter_steps =
        packs || attributes.right_transposed ? quad(0, 0, 1, layout.depth) : quad(0, 0, layout.columns, 1);
    std::array steps = {layout.left_steps, layout.right_steps, strides_of(layout.batch)};
    for (int64_t& step : steps[0]) step *= layout.depth;
    for (int64_t& step : steps[1]) step *= layout.depth * layout.columns;
    for (int64_t& step : steps[2]) step *= layout.rows * layout.columns;
    product.parameters.batch_rank = describe_axes(layout.batch, steps, product.parameters.batch);
    multiply_bytes(context, product, attributes.epilogue);
  };
}

Kernel load_integer_convolution(LoadContext& load) {
  const Constant* weight = load.node.constant_input(kRightFactor);
  const bool packs = weight != nullptr && weight->size() > 0;
  const Shape shape = packs ? weight->shape() : Shape();
  return [&attributes = attributes_of<IntegerConvAttributes>(load.op), packs,
          packed = packs ? pack_bytes(load, {shape[0], shape[1], shape.product(2, shape.rank())})
                         : Tensor()](KernelContext& context) {
    const Shape& weights = context.input(kRightFactor).shape();
    const auto [input, output, filters, window] =
        attributes.geometry_of(context.input(kLeftFactor), attributes.channels_last, weights);
    const int64_t taps = weights.product(2, weights.rank());
    const int64_t columns = weights[0] / attributes.groups();
    const Shape by_channel = joined({weights[0]}, Shape::filled(attributes.channels_last ? 0 : weights.rank() - 2, 1));
    IntegerProduct product = {{.window = window_of(window, input.channels, output.channels, attributes.channels_last),
                               .batch_rank = 1,
                               .products = narrow(attributes.groups()),
                               .rows = narrow(input.batch * output.spatial.element_count()),
                               .columns = narrow(columns),
                               .channels = narrow(std::max<int64_t>(weights[1], 1)),
                               .depth = narrow(weights[1] * taps),
                               .bias_step = narrow(columns),
                               .right_zero_step = !parameter_view(context, kRightZeroPoint, by_channel).shape.empty()},
                              packs ? memory_of_weight(packed) : context.input_memory(kRightFactor),
                              context.input_memory(kLeftZeroPoint),
                              context.input_memory(kRightZeroPoint),
                              context.output_shape(0),
                              scalar_view(context.input_memory(kLeftScale)),
                              parameter_view(context, kRightScale, by_channel),
                              parameter_view(context, kIntegerBias, by_channel)};
    shader::WindowParameters& steps = product.parameters.window;
    const int64_t tap_step = packs ? weights[1] : 1;
    steps.filter_steps = quad(window.across().taps * tap_step, tap_step, packs ? 1 : taps, weights[1] * taps);
    product.parameters.batch[0] = quad(attributes.groups(), weights[1] * steps.input_steps[3],
                                       columns * weights[1] * taps, columns * steps.output_steps[3]);
    multiply_bytes(context, product, attributes.epilogue);
  };
}

}  // namespace

void add_quantized_kernels(KernelSet& kernels) {
  constexpr TypeSet kCodes = kBytes | TypeSet{ElementType::Int32};
  kernels.add("QuantizeLinear", load_quantize).also_for(kCodes).unless(refusal_of_linear_map);
  kernels.add("DequantizeLinear", load_dequantize).also_for(kCodes).unless(refusal_of_linear_map);
  kernels.add("DynamicQuantizeLinear", [](LoadContext&) { return quantize_dynamically; }).also_for(kBytes);
  kernels.add("loadstone.IntegerMatMul", load_integer_matmul).also_for(kCodes).multiplies({});
  kernels.add("loadstone.IntegerConv", load_integer_convolution)
      .also_for(kCodes)
      .multiplies({})
      .unless([](const Node& node, const Operator&) {
        return refusal_of_spatial_axes(node.inputs[kRightFactor]->rank() - 2);
      });
}

}  // namespace loadstone::gpu
