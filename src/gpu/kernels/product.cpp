#include "gpu/kernels/product.h"

#include <bit>

#include "base/arithmetic.h"
#include "gpu/kernels/passes.h"
#include "gpu/kernels/tiling.h"
#include "ops/nn/fused_epilogue.h"

namespace loadstone::gpu {
namespace {

// Up to here, most of a tile's rows would be idle.
constexpr int64_t kFewRows = shader::kMatrixRowsDown;
// Up to here, the narrowest plain tile is as fast as a matrix tile that is three quarters idle.
constexpr int64_t kFewColumns = kNarrowTile.columns;
// For the watchdog, a multiply-add on matrix units counts this much less.
constexpr int64_t kMatrixGain = 4;

// `which` is 1 for the left, 2 for the right and 3 for the output.
bool are_multiples(const shader::ProductParameters& product, size_t which, const shader::ivec4& steps, size_t along,
                   int unit) {
  int all = product.offsets[which];
  for (size_t axis = 0; axis < steps.size(); ++axis) all |= axis != along ? steps[axis] : 0;
  for (int axis = 0; axis < product.batch_rank; ++axis)
    all |= product.batch[axis][0] > 1 ? product.batch[axis][which] : 0;
  return steps[along] == 1 && all % unit == 0;
}

// The launches for one slice of a product.
class Multiplication {
 public:
  Multiplication(KernelContext& context, const shader::ProductParameters& parameters, const RightSlice& right,
                 const Destination& destination)
      : context_(context),
        parameters_(parameters),
        right_(right),
        destination_(destination),
        left_(context.input_memory(0)) {}

  void launch() {
    const shader::WindowParameters& window = parameters_.window;
    if (!has_window(window) && parameters_.rows <= kFewRows && window.sizes[2] * window.sizes[3] == 1)
      return suits_matrix_rows() ? launch_matrix_rows() : launch_rows();
    if (const int operands = matrix_operands(); operands != shader::kFloatOperands && launch_tiles(operands)) return;
    launch_tiles(shader::kFloatOperands);
  }

 private:
  static constexpr int kBothInChunks = shader::kLeftInChunks | shader::kRightInChunks;

  bool has_codes() const { return right_.form != shader::kFloats; }

  // A factor in float32 can be rounded on its way, but one of the other 16-bit type cannot.
  bool fits(ElementType type) const {
    const auto can_be = [&](const Memory& factor) {
      return factor.type == type || factor.type == ElementType::Float32;
    };
    if (!has_codes()) return can_be(left_) && can_be(right_.memory);
    return can_be(left_) && right_.scales.type == type &&
           (!right_.zero_points || right_.zero_points->type == ElementType::Uint8);
  }

  int matrix_operands() const {
    if (parameters_.columns <= kFewColumns) return shader::kFloatOperands;
    if (context_.may_take(kHalfProducts | kHalfCodeProducts) && fits(ElementType::Float16))
      return shader::kHalfOperands;
    if (context_.may_take(kBfloatProducts) && fits(ElementType::Bfloat16)) return shader::kBfloatOperands;
    if (context_.may_take(kTf32Products)) return shader::kTf32Operands;
    return context_.may_take(kSplitProducts) ? shader::kSplitOperands : shader::kFloatOperands;
  }

  // One row of floats takes so little arithmetic that the plain shader's greater number of threads is worth more. Each
  // of a workgroup's eight sums takes an eighth of the depth.
  bool suits_matrix_rows() const {
    const int traits = traits_for(8, 8);
    return context_.may_take(kHalfRowProducts | kHalfCodeRowProducts) && fits(ElementType::Float16) &&
           (has_codes() || (parameters_.rows > 1 && right_.memory.type == ElementType::Float16)) &&
           (traits & (kBothInChunks | shader::kHasSmallBlocks)) == kBothInChunks &&
           (!has_codes() || parameters_.depth % (128 / right_.form) == 0) && parameters_.depth > 0 &&
           parameters_.depth <= 8 * shader::kLongestMatrixRun;
  }

  int32_t traits_for(int left_chunk, int right_chunk) const {
    const shader::WindowParameters& window = parameters_.window;
    const Shape& sizes = right_.layout.sizes;
    const bool reads_padded_columns =
        right_.is_padded && parameters_.depth == sizes[RightLayout::kTap] * sizes[RightLayout::kChannel];
    const bool in_quads = parameters_.columns % 4 == 0 && are_multiples(parameters_, 3, window.output_steps, 3, 4);
    return chunk_traits_of(parameters_, left_chunk, right_chunk) | (reads_padded_columns ? shader::kRightInChunks : 0) |
           (in_quads ? shader::kOutputInQuads : 0) | (destination_.residual ? shader::kHasResidual : 0) |
           (right_.zero_points ? shader::kHasZeroPoints : 0) |
           (has_codes() && right_.block_size * right_.form < 128 ? shader::kHasSmallBlocks : 0);
  }

  std::vector<int32_t> constants_for(int32_t traits) const {
    return {traits, static_cast<int32_t>(destination_.activation.function), right_.form};
  }

  void launch(std::string_view shader, std::span<const int32_t> constants, const Memory& output, int64_t groups,
              int64_t cost) {
    context_.launch(
        shader, constants, parameters_, {output},
        std::array{left_, right_.memory, right_.scales, right_.zero_points.value_or(Memory::kNothing),
                   destination_.bias.value_or(Memory::kNothing), destination_.residual.value_or(Memory::kNothing)},
        groups, cost);
  }

  int64_t cost_of_reading_right() const {
    return int64_t{parameters_.products} * parameters_.columns * parameters_.depth * kMemoryCost;
  }

  void launch_rows() {
    const int32_t rows = choose_lanes(parameters_, right_.form, context_.capabilities().cores);
    std::vector<int32_t> constants = constants_for(traits_for(has_codes() ? 128 / right_.form : 8, 8));
    constants.push_back(rows);
    const int64_t bands = ceil_div(parameters_.rows, rows);
    const int64_t tiles = ceil_div(parameters_.columns, 4 * shader::kThreads / parameters_.lanes);
    launch("row_product", constants, destination_.output, parameters_.products * bands * tiles,
           bands * cost_of_reading_right());
  }

  void launch_matrix_rows() {
    const int64_t tiles = ceil_div(parameters_.columns, shader::kMatrixRowsAcross);
    launch("matrix_row_product", constants_for(traits_for(8, 8)), destination_.output, parameters_.products * tiles,
           cost_of_reading_right());
  }

  bool launch_tiles(int operands) {
    const bool is_plain = operands == shader::kFloatOperands;
    const int chunk = operands == shader::kHalfOperands || operands == shader::kBfloatOperands ? 8 : 4;
    const bool has_light_loads = (traits_for(chunk, chunk) & kBothInChunks) == kBothInChunks &&
                                 (chunk == 4 || has_codes() || right_.memory.type != ElementType::Float32);
    const std::optional<Tile> tile = choose_tile(parameters_, operands, has_light_loads, context_);
    if (!tile) return false;
    constexpr int32_t kEpilogue = shader::kOutputInQuads | shader::kHasResidual;
    const int32_t traits = traits_for(chunk, chunk) | (is_plain && is_deep(parameters_) ? shader::kIsDeep : 0);
    const bool has_parts = parameters_.parts > 1;
    const int64_t quads = int64_t{parameters_.products} * parameters_.rows * ceil_div(parameters_.columns, 4);
    const Memory sums = has_parts ? context_.scratch(4 * quads * parameters_.parts) : destination_.output;

    std::vector<int32_t> constants = constants_for(traits);
    if (has_parts) constants = {(traits & ~kEpilogue) | shader::kGivesParts, shader::kIdentity, right_.form};
    constants.insert(constants.end(), {tile->sizes[0], tile->sizes[1], is_plain ? tile->sizes[2] : operands});
    const int64_t groups = tile->count_in(parameters_);
    const int64_t steps = parameters_.part_depth / (chunk == 8 ? kMatrixGain : 1) + kMemoryCost;
    launch(is_plain ? "tiled_product" : "matrix_product", constants, sums, groups,
           groups * tile->rows * tile->columns * steps);
    if (!has_parts) return true;
    left_ = sums;
    launch("sum_parts", constants_for(traits & kEpilogue), destination_.output, groups_for(quads),
           4 * quads * parameters_.parts * kMemoryCost);
    return true;
  }

  KernelContext& context_;
  shader::ProductParameters parameters_;
  const RightSlice& right_;
  const Destination& destination_;
  Memory left_;
};

}  // namespace

bool has_window(const shader::WindowParameters& window) {
  const auto is_plain = [&](size_t axis) {
    return window.taps[axis] == 1 && window.strides[2 + axis] == 0 &&
           (window.sizes[2 + axis] - 1) * window.strides[axis] < window.sizes[axis];
  };
  return !is_plain(0) || !is_plain(1);
}

// By Granlund and Montgomery's method, the quotient is (n + n * multiplier / 2^32) / 2^shift.
void set_divisors(shader::ProductParameters& product) {
  const auto for_both = [](int first, int second) {
    shader::ivec4 pairs{};
    for (const size_t i : {size_t{0}, size_t{2}}) {
      const auto divisor = static_cast<uint64_t>(std::max(i == 0 ? first : second, 1));
      pairs[i] = static_cast<int>(((std::bit_ceil(divisor) - divisor) << 32) / divisor + 1);
      pairs[i + 1] = std::countr_zero(std::bit_ceil(divisor));
    }
    return pairs;
  };
  product.term_divisors = for_both(product.channels, product.window.taps[1]);
  product.pixel_divisors = for_both(product.window.sizes[3], product.window.sizes[2]);
}

int32_t chunk_traits_of(const shader::ProductParameters& product, int left_chunk, int right_chunk) {
  const shader::WindowParameters& window = product.window;
  const bool is_left =
      product.channels % left_chunk == 0 && are_multiples(product, 1, window.input_steps, 3, left_chunk);
  const bool is_right =
      product.channels % right_chunk == 0 && are_multiples(product, 2, window.filter_steps, 2, right_chunk);
  return (has_window(window) ? shader::kHasWindow : 0) | (is_left ? shader::kLeftInChunks : 0) |
         (is_right ? shader::kRightInChunks : 0);
}

void with_epilogue(KernelContext& context, const Shape& product, kernels::Activation activation,
                   FunctionRef<void(const Destination&)> compute) {
  const auto memory_if_given = [&](int input) {
    return context.has_input(input) ? std::optional(context.input_memory(input)) : std::nullopt;
  };
  if (!context.has_input(kResidualInput) || context.input(kResidualInput).shape() == product)
    return compute(
        {context.output_memory(0), memory_if_given(kBiasInput), memory_if_given(kResidualInput), activation});
  const View alone = scratch_view(context, product);
  compute({alone.memory, memory_if_given(kBiasInput)});
  map(context, {alone, input_view(context, kResidualInput)}, {{shader::kAdd, {0, 1}}, step_of(activation, ~0)},
      output_view(context, 0));
}

shader::WindowParameters window_of_matrix(int64_t row_step, int64_t depth_step, int64_t columns) {
  return {quad(1, 1, 1, 1), quad(1, 1, 1, 1), quad(1, 1), quad(row_step, 0, 0, depth_step), quad(columns, 0, 0, 1)};
}

void multiply(KernelContext& context, const Product& product, const RightSlice& right, const Destination& destination) {
  using enum RightLayout::Axis;
  const auto& [sizes, steps] = right.layout;
  const int64_t depth = sizes[kChannel] * product.window.taps[0] * product.window.taps[1];
  shader::ProductParameters parameters = {
      .window = product.window,
      .offsets = quad(right.first_column, 0, product.first_tap * steps[kTap],
                      product.output_offset + right.first_column * product.window.output_steps[3]),
      .products = narrow(product.batch.element_count()),
      .rows = narrow(product.rows),
      .columns = narrow(sizes[kColumn]),
      .channels = narrow(std::max<int64_t>(sizes[kChannel], 1)),
      .depth = narrow(depth),
      .parts = 1,
      .part_depth = narrow(depth),
      .bias_step = destination.bias ? narrow(sizes[kColumn]) : -1,
      .block_bits = std::min(std::countr_zero(static_cast<uint64_t>(right.block_size)), 31),
      .blocks = narrow(ceil_div(depth, right.block_size)),
      .alpha = destination.activation.alpha,
      .beta = destination.activation.beta};
  parameters.window.filter_steps =
      quad(product.tap_steps[0] * steps[kTap], product.tap_steps[1] * steps[kTap], steps[kChannel], steps[kColumn]);
  parameters.window.taps[1] = std::max(product.window.taps[1], 1);
  Shape right_steps = product.right_steps;
  for (int64_t& step : right_steps) step *= steps[kGroup];
  parameters.batch_rank =
      describe_axes(product.batch, std::array{product.left_steps, right_steps, product.output_steps}, parameters.batch);
  set_divisors(parameters);
  if (parameters.products > 0 && parameters.rows > 0 && parameters.columns > 0)
    Multiplication(context, parameters, right, destination).launch();
}

}  // namespace loadstone::gpu
