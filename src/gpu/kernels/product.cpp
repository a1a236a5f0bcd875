#include "gpu/kernels/product.h"

#include "base/arithmetic.h"
#include "gpu/kernels/passes.h"
#include "ops/nn/fused_epilogue.h"

namespace loadstone::gpu {
namespace {

struct Tile {
  int32_t threads_across;
  int32_t blocks_down;
  int32_t blocks_across;

  int64_t rows() const { return int64_t{4} * blocks_down * shader::kThreads / threads_across; }
  int64_t columns() const { return int64_t{4} * blocks_across * threads_across; }
  int64_t count_in(const shader::ProductParameters& product) const {
    return ceil_div<int64_t>(product.rows, rows()) * ceil_div<int64_t>(product.columns, columns());
  }
};

// A larger tile reads less for each multiply-add, as long as there are enough to fill a large GPU's hundred cores. The
// largest takes 14 KB of shared memory, of the 16 that Vulkan promises.
// Sums that wait in registers double their number, which rules the largest out.
Tile tile_for(const shader::ProductParameters& product, int64_t batch, bool sums_in_registers) {
  constexpr Tile kNarrow = {4, 1, 1}, kSmall = {16, 1, 1}, kMedium = {16, 2, 1}, kLarge = {16, 2, 2};
  constexpr int64_t kEnoughTiles = 200;
  if (product.columns <= 2 * kNarrow.columns()) return kNarrow;
  if (!sums_in_registers && product.columns > kMedium.columns() && batch * kLarge.count_in(product) >= kEnoughTiles)
    return kLarge;
  return product.rows > kSmall.rows() && batch * kMedium.count_in(product) >= kEnoughTiles ? kMedium : kSmall;
}

// Up to here, most of a tile's rows would be idle.
constexpr int64_t kFewRows = 8;

// Whether a tap may fall outside the image, or there is more than one.
bool has_window(const shader::WindowParameters& window) {
  const auto is_plain = [&](size_t axis) {
    return window.taps[axis] == 1 && window.strides[2 + axis] == 0 &&
           (window.sizes[2 + axis] - 1) * window.strides[axis] < window.sizes[axis];
  };
  return !is_plain(0) || !is_plain(1);
}

}  // namespace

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
      .rows = narrow(product.rows),
      .columns = narrow(sizes[kColumn]),
      .channels = narrow(std::max<int64_t>(sizes[kChannel], 1)),
      .depth = narrow(depth),
      .bias_step = destination.bias ? narrow(sizes[kColumn]) : -1,
      .has_residual = destination.residual.has_value(),
      .block_size = narrow(right.block_size),
      .alpha = destination.activation.alpha,
      .beta = destination.activation.beta};
  parameters.window.filter_steps =
      quad(product.tap_steps[0] * steps[kTap], product.tap_steps[1] * steps[kTap], steps[kChannel], steps[kColumn]);
  parameters.window.taps[1] = std::max(product.window.taps[1], 1);
  Shape right_steps = product.right_steps;
  for (int64_t& step : right_steps) step *= steps[kGroup];
  parameters.batch_rank =
      describe_axes(product.batch, std::array{product.left_steps, right_steps, product.output_steps}, parameters.batch);

  const std::array reads = {context.input_memory(0),
                            right.memory,
                            right.memory,
                            right.memory,
                            right.block_factors,
                            destination.bias.value_or(Memory::kNothing),
                            destination.residual.value_or(Memory::kNothing)};
  const auto activation = static_cast<int32_t>(destination.activation.function);
  const int64_t batch = product.batch.element_count();
  const bool is_windowed = has_window(product.window);
  if (!is_windowed && product.rows <= kFewRows && product.window.sizes[2] * product.window.sizes[3] == 1) {
    const int64_t groups = batch * product.rows * ceil_div(parameters.columns, shader::kFewRowsColumns);
    return context.launch("row_product", std::array{right.form, activation}, parameters, {destination.output}, reads,
                          groups, groups * shader::kFewRowsColumns * depth * kMemoryCost);
  }
  // The sum of the earlier runs waits in the output, unless that would round it.
  const bool sums_in_registers = depth > shader::kLongestRun && destination.output.type != ElementType::Float32;
  const Tile tile = tile_for(parameters, batch, sums_in_registers);
  const int64_t groups = batch * tile.count_in(parameters);
  const std::array<int32_t, 7> constants = {right.form,       activation,         is_windowed,      tile.threads_across,
                                            tile.blocks_down, tile.blocks_across, sums_in_registers};
  context.launch("tiled_product", constants, parameters, {destination.output}, reads, groups,
                 groups * tile.rows() * tile.columns() * (depth + kMemoryCost));
}

}  // namespace loadstone::gpu
