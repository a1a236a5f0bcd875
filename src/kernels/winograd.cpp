#include "kernels/winograd.h"

#include <algorithm>
#include <bit>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/dispatch.h"
#include "kernels/matrix_product.h"

namespace loadstone::kernels {
namespace {

using Place = std::array<int64_t, 2>;

constexpr int64_t kLine = kAlignment / sizeof(float);

// A tile between its two passes, for as many channels as fit. With the patch that it is made from, that fills the
// first-level cache.
constexpr int64_t kTileFloats = int64_t{kMostWinogradPoints} * kMostWinogradPoints * kWidestPanel;
constexpr int kTileOutputs = kWinogradOutputs * kWinogradOutputs;
using TileBuffer = std::array<float, kTileFloats>;

template <class Float>
struct Grid {
  Float* data;
  int64_t outer_step;
  int64_t inner_step;
};

// A part of an image or a filter, which is 0 outside `extent`. Each place holds `count` adjacent floats.
struct Patch {
  const float* data;
  Place extent, stride, dilation, origin;
  int64_t outer_size, inner_size, count;
};

class WinogradConvolution {
 public:
  WinogradConvolution(const KernelTable& kernels, const WinogradPlan& plan, const ImagePair& images,
                      StoredFloats packed, const FilterFacts& facts, const Epilogue& epilogue, float* scratch)
      : kernels_(kernels),
        plan_(plan),
        planes_(kernels, plan),
        images_(images),
        packed_(packed),
        facts_(facts),
        safety_factor_(safety_factor(plan, planes_)),
        epilogue_(epilogue),
        scratch_(scratch) {}

  void run(const Threads& threads) const {
    const int64_t panels = ceil_div(plan_.outputs, planes_.width);
    if (plan_.shares_filters) {
      const int64_t slices = ceil_div(plan_.inputs, kSliceChannels);
      threads.for_each(panels * slices, [&](int64_t task, int) {
        const int64_t first = task % slices * kSliceChannels;
        transform_filters(task / slices, first, std::min(kSliceChannels, plan_.inputs - first),
                          shared_filters(task / slices) + first * width_of(task / slices));
      });
    }
    // Threads that share a block each transform its inputs, so they do that only when blocks are few.
    const int64_t count = threads.count();
    int64_t blocks = ceil_div(plan_.tile_count, plan_.tiles_per_block);
    const int64_t groups = blocks < count ? std::min(panels, ceil_div(count, blocks)) : 1;
    blocks = std::max(blocks, std::min(round_up(blocks, ceil_div(count, groups)), plan_.tile_count / kTileRows));
    threads.for_each(blocks * groups, [&](int64_t task, int thread) {
      const int64_t first = plan_.tile_count * (task / groups) / blocks;
      const int64_t tiles = plan_.tile_count * (task / groups + 1) / blocks - first;
      float* inputs = scratch_ + planes_.shared + thread * planes_.per_thread;
      float* sums = inputs + plan_.planes_with_bounds() * planes_.input_step;
      for (int64_t tile = 0; tile < tiles; ++tile)
        transform_inputs(first + tile, inputs + tile * plan_.rows_per_tile() * plan_.inputs);
      for (int64_t panel = panels * (task % groups) / groups; panel < panels * (task % groups + 1) / groups; ++panel) {
        multiply_planes(panel, first, tiles, inputs, sums);
        for (int64_t tile = 0; tile < tiles; ++tile)
          store_outputs(first + tile, panel, sums + tile * plan_.rows_per_tile() * planes_.width,
                        inputs + planes_.own_planes);
      }
    });
  }

 private:
  struct TilePlace {
    int64_t item;
    Place first_output;
  };

  int64_t columns_of(int64_t panel) const { return std::min(planes_.width, plan_.outputs - panel * planes_.width); }
  int64_t width_of(int64_t panel) const { return round_up(columns_of(panel), kernels_.lanes); }
  float* shared_filters(int64_t panel) const {
    return scratch_ + panel * plan_.planes_with_bounds() * planes_.filter_step;
  }

  // With a dilation, each remainder of the position has tiles of its own.
  TilePlace place_of(int64_t tile) const {
    TilePlace place{};
    for (const int axis : {1, 0}) {
      const int64_t number = tile % plan_.tiles[axis];
      const int64_t dilation = plan_.axes[axis].dilation;
      place.first_output[axis] = number / dilation * dilation * plan_.tile_span(axis) + number % dilation;
      tile /= plan_.tiles[axis];
    }
    place.item = tile;
    return place;
  }

  Place dilations() const { return {plan_.axes[0].dilation, plan_.axes[1].dilation}; }

  Place moved(Place place, const Place& dilation, int64_t outer, int64_t inner) const {
    place[plan_.outer.image_axis] += outer * plan_.outer.spacing * dilation[plan_.outer.image_axis];
    place[plan_.inner.image_axis] += inner * dilation[plan_.inner.image_axis];
    return place;
  }

  // How many of a line's outputs are in the image.
  int64_t outputs_in_line(const Place& first, int64_t line) const {
    const Place at = moved(first, dilations(), line, 0);
    if (at[0] >= plan_.axes[0].output || at[1] >= plan_.axes[1].output) return 0;
    const int axis = plan_.inner.image_axis;
    const WindowAxis along = {
        .input = plan_.axes[axis].output, .taps = kWinogradOutputs, .dilation = plan_.axes[axis].dilation};
    return along.taps_inside(at[axis]).end;
  }

  // A bit for each of the tile's outputs that is in the image.
  uint32_t outputs_in_image(const Place& first) const {
    if (outputs_in_line(first, kWinogradOutputs - 1) == kWinogradOutputs) return (1U << kTileOutputs) - 1;
    uint32_t outputs = 0;
    for (int line = 0; line < kWinogradOutputs; ++line)
      outputs |= ((1U << outputs_in_line(first, line)) - 1) << line * kWinogradOutputs;
    return outputs;
  }

  // The last row of a folded filter ends in zeros, which would make its smallest tap 0. The lower bound does without.
  int64_t whole_filter_rows() const { return filter_taps() / plan_.inner.taps; }
  int64_t filter_taps() const { return plan_.axes[0].taps * plan_.axes[1].taps; }

  // A flat tile's lines are further rows of the same planes.
  template <class Float>
  Grid<Float> in_planes(Float* first, int64_t step, int64_t row_size) const {
    return {first, plan_.is_flat() ? row_size : plan_.inner.points() * step, step};
  }

  // Along the outer side, and then along the inner one.
  void transform(WinogradStep step, Grid<const float> source, const Grid<float>& target, int64_t count) const {
    const auto matrix = [&](const TileSide& side) -> const WinogradMatrix& {
      return kWinogradMatrices[side.taps - kFewestWinogradTaps][static_cast<int>(step)];
    };
    int64_t lines = step == WinogradStep::Filter ? 1 : kWinogradOutputs;
    alignas(kAlignment) TileBuffer between;
    if (!plan_.is_flat()) {
      const int64_t size = (count + kLine - 1) / kLine * kLine;
      const int64_t length = matrix(plan_.inner).columns;
      kernels_.transform_lines({step, plan_.outer.taps, length, count, source.data, source.inner_step,
                                source.outer_step, between.data(), size, length * size});
      source = {between.data(), length * size, size};
      lines = matrix(plan_.outer).rows;
    }
    kernels_.transform_lines({step, plan_.inner.taps, lines, count, source.data, source.outer_step, source.inner_step,
                              target.data, target.outer_step, target.inner_step});
  }

  // Calls body(points, first channel, channels) for each chunk of the channels.
  template <class Body>
  void for_each_chunk(const Patch& patch, const Body& body) const {
    const auto is_inside = [&](const Place& at) {
      return at[0] >= 0 && at[1] >= 0 && at[0] < patch.extent[0] && at[1] < patch.extent[1];
    };
    const auto place = [&](int64_t outer, int64_t inner) { return moved(patch.origin, patch.dilation, outer, inner); };
    const auto offset = [&](const Place& at) { return at[0] * patch.stride[0] + at[1] * patch.stride[1]; };
    const bool is_whole = is_inside(patch.origin) && is_inside(place(patch.outer_size - 1, patch.inner_size - 1));
    const int64_t start = offset(patch.origin);
    const Grid<const float> steps = {patch.data, offset(place(1, 0)) - start, offset(place(0, 1)) - start};

    const int64_t chunk =
        std::min(round_up(patch.count, kLine),
                 kTileFloats / (plan_.outer.points() * patch.inner_size) / kWidestPanel * kWidestPanel);
    // A patch that hangs over the edge is copied. Its zeros stay in place from chunk to chunk.
    alignas(kAlignment) TileBuffer copy;
    const int64_t line_size = patch.inner_size * chunk;
    if (!is_whole) std::fill_n(copy.data(), patch.outer_size * line_size, 0.0F);
    const int axis = plan_.inner.image_axis;
    const WindowAxis along = {.input = patch.extent[axis], .taps = patch.inner_size, .dilation = patch.dilation[axis]};
    for (int64_t done = 0; done < patch.count; done += chunk) {
      const int64_t count = std::min(chunk, patch.count - done);
      if (is_whole) {
        body({patch.data + start + done, steps.outer_step, steps.inner_step}, done, count);
        continue;
      }
      for (int64_t line = 0; line < patch.outer_size; ++line) {
        const TapRange inside = along.taps_inside(place(line, 0)[axis]);
        if (inside.count() <= 0 || !is_inside(place(line, inside.first))) continue;
        kernels_.finish_rows({patch.data + offset(place(line, inside.first)) + done, steps.inner_step}, {},
                             {copy.data() + line * line_size + inside.first * chunk, chunk, inside.count(), count});
      }
      body({copy.data(), line_size, chunk}, done, count);
    }
  }

  void transform_inputs(int64_t tile, float* planes) const {
    const auto& [down, across] = plan_.axes;
    const auto [item, first] = place_of(tile);
    const int64_t row_stride = across.input * images_.input_stride;
    const Patch patch = {.data = images_.input + item * down.input * row_stride,
                         .extent = {down.input, across.input},
                         .stride = {row_stride, images_.input_stride},
                         .dilation = dilations(),
                         .origin = {down.position(first[0], 0), across.position(first[1], 0)},
                         .outer_size = plan_.outer.points(),
                         .inner_size = plan_.inner.points(),
                         .count = plan_.inputs};
    const uint32_t windows = outputs_in_image(first);
    for_each_chunk(patch, [&](const Grid<const float>& points, int64_t done, int64_t count) {
      transform(WinogradStep::Input, points, in_planes(planes + done, planes_.input_step, plan_.inputs), count);
      float* squares = planes + plan_.plane_count() * planes_.input_step + done;
      kernels_.summarize_inputs({points.data, points.outer_step, points.inner_step, patch.outer_size,
                                 whole_filter_rows(), plan_.inner.taps, error_gains(plan_.outer),
                                 error_gains(plan_.inner), windows, count, squares, squares + planes_.input_step});
    });
  }

  // Where these channels of a panel start, for the first tap.
  StoredFloats filters_at(int64_t panel, int64_t channel) const {
    return packed_ + panel * planes_.width * filter_taps() * plan_.inputs + channel * width_of(panel);
  }

  void transform_filters(int64_t panel, int64_t first_channel, int64_t channels, float* planes) const {
    const int64_t width = width_of(panel);
    if (!packed_.is_narrow())
      return transform_floats(panel, filters_at(panel, first_channel).floats(), plan_.inputs * width, channels, planes);
    WidenedSlice slice;
    const int64_t most = kWidenedFloats / (filter_taps() * width);
    for (int64_t done = 0; done < channels; done += most) {
      const int64_t count = std::min(most, channels - done);
      for (int64_t tap = 0; tap < filter_taps(); ++tap) {
        kernels_.widen(filters_at(panel, tap * plan_.inputs + first_channel + done).codes(), packed_.format(),
                       slice.data() + tap * count * width, count * width);
      }
      transform_floats(panel, slice.data(), count * width, count, planes + done * width);
    }
  }

  // `filters` is [taps][channels][the panel's width], with the taps `tap_size` apart.
  void transform_floats(int64_t panel, const float* filters, int64_t tap_size, int64_t channels, float* planes) const {
    const Patch patch = {.data = filters,
                         .extent = {plan_.axes[0].taps, plan_.axes[1].taps},
                         .stride = {plan_.axes[1].taps * tap_size, tap_size},
                         .dilation = {1, 1},
                         .origin = {0, 0},
                         .outer_size = plan_.outer.taps,
                         .inner_size = plan_.inner.taps,
                         .count = channels * width_of(panel)};
    for_each_chunk(patch, [&](const Grid<const float>& points, int64_t done, int64_t count) {
      transform(WinogradStep::Filter, points, in_planes(planes + done, planes_.filter_step, 0), count);
    });
    float* squares = planes + plan_.plane_count() * planes_.filter_step;
    kernels_.summarize_filters({patch.data, tap_size, filter_taps(), whole_filter_rows() * plan_.inner.taps, channels,
                                width_of(panel), facts_.scales() + panel * planes_.width, squares,
                                squares + planes_.filter_step});
  }

  // The transforms have no arithmetic to hide main memory behind, so each product fetches a part of what they will
  // touch: the outputs and residuals of these tiles, and the inputs of the next ones. A row of tiles fills whole image
  // rows only in the end, so those are fetched a row of tiles ahead.
  std::span<const float> part_of_images(int64_t first_tile, int64_t tiles, int64_t part, int64_t parts) const {
    const auto& [down, across] = plan_.axes;
    const int64_t streams = epilogue_.residual != nullptr && epilogue_.residual != images_.output ? 3 : 2;
    const int64_t stream = part % streams;
    const float* data = stream == 0 ? images_.input : stream == 1 ? images_.output : epilogue_.residual;
    const int64_t size =
        images_.batch *
        (stream == 0 ? down.input * across.input * images_.input_stride
                     : down.output * across.output * (stream == 1 ? images_.output_stride : epilogue_.residual_stride));
    const int64_t row = plan_.tiles[0] > 1 ? plan_.tiles[1] : 0;
    const int64_t ahead = stream == 0 ? tiles + row * 5 / 4 : row;
    const int64_t per_tile = ceil_div(size, plan_.tile_count);
    const int64_t count = ceil_div(tiles * per_tile, parts / streams);
    const int64_t start =
        std::min(static_cast<int64_t>(static_cast<double>(size) * static_cast<double>(first_tile + ahead) /
                                      static_cast<double>(plan_.tile_count)) +
                     part / streams * count,
                 size);
    return {data + start, static_cast<size_t>(std::min(count, size - start))};
  }

  void multiply_planes(int64_t panel, int64_t first_tile, int64_t tiles, const float* inputs, float* sums) const {
    const int64_t row_count = tiles * plan_.rows_per_tile();
    std::array<const float*, kMostBlockRows> rows;
    for (int64_t row = 0; row < row_count; ++row) rows[row] = inputs + row * plan_.inputs;
    std::array<const float*, kMostBlockRows> bound_rows;
    for (int64_t tile = 0; tile < tiles; ++tile) bound_rows[tile] = rows[tile * plan_.rows_per_tile()];
    const int64_t count = plan_.planes_with_bounds();
    const int64_t width = width_of(panel);
    const int64_t taps = filter_taps();
    float* filters = plan_.shares_filters ? shared_filters(panel) : sums + count * planes_.sum_step;
    for (int64_t channel = 0; channel < plan_.inputs; channel += planes_.slice) {
      const int64_t depth = std::min(planes_.slice, plan_.inputs - channel);
      if (!plan_.shares_filters) transform_filters(panel, channel, depth, filters);
      const int64_t next_depth = std::min(planes_.slice, plan_.inputs - channel - depth);
      for (int64_t plane = 0; plane < count; ++plane) {
        const int64_t segment = plane * planes_.input_step + channel;
        PanelProduct product = {.rows = rows.data(),
                                .row_count = row_count,
                                .segments = &segment,
                                .segment_count = 1,
                                .segment_depth = depth,
                                .panel = filters + plane * planes_.filter_step,
                                .columns = width,
                                .output = sums + plane * planes_.sum_step,
                                .output_stride = planes_.width,
                                .accumulate = channel > 0,
                                .upcoming = filters};
        if (plane >= plan_.plane_count()) {
          product.rows = bound_rows.data();
          product.row_count = tiles;
          product.output_stride *= plan_.rows_per_tile();
        }
        // Meanwhile, a part of the images comes into cache, or else the next plane or a part of the next slice.
        if (plan_.shares_filters && planes_.shared * int64_t{sizeof(float)} <= processor().level2_bytes) {
          const std::span<const float> part =
              part_of_images(first_tile, tiles, panel * count + plane, ceil_div(plan_.outputs, planes_.width) * count);
          product.upcoming = part.data();
          product.upcoming_count = std::ssize(part);
        } else if (plan_.shares_filters) {
          product.upcoming = product.panel + planes_.filter_step;
          product.upcoming_count = depth * width;
        } else if (const int64_t parts = count / taps; plane < parts * taps) {
          product.upcoming_count = packed_.as_float32_count(next_depth * width / parts);
          product.upcoming = filters_at(panel, plane / parts * plan_.inputs + channel + depth).floats() +
                             plane % parts * product.upcoming_count;
        }
        kernels_.multiply_panel(product);
      }
    }
  }

  // Copies the inputs under the tile's windows densely, with their padding.
  void copy_inputs(const TilePlace& place, float* copy) const {
    const auto& [down, across] = plan_.axes;
    for (int64_t i = 0; i < plan_.input_span(0); ++i) {
      const int64_t y = down.position(place.first_output[0], i);
      for (int64_t j = 0; j < plan_.input_span(1); ++j, copy += plan_.inputs) {
        const int64_t x = across.position(place.first_output[1], j);
        if (y < 0 || x < 0 || y >= down.input || x >= across.input) {
          std::fill_n(copy, plan_.inputs, 0.0F);
        } else {
          const int64_t pixel = (place.item * down.input + y) * across.input + x;
          std::copy_n(images_.input + pixel * images_.input_stride, plan_.inputs, copy);
        }
      }
    }
  }

  // Replaces the outputs whose bits are set in `chosen` with plain sums. `copy` is room for the tile's inputs.
  void sum_plainly(const TilePlace& place, int64_t panel, uint32_t chosen, float* copy, float* outputs) const {
    copy_inputs(place, copy);
    const auto offset = [&](const Place& at) { return (at[0] * plan_.input_span(1) + at[1]) * plan_.inputs; };
    std::array<const float*, kTileOutputs> rows;
    int64_t count = 0;
    for (uint32_t rest = chosen; rest != 0; rest &= rest - 1) {
      const int output = std::countr_zero(rest);
      rows[count++] = copy + offset(moved({0, 0}, {1, 1}, output / kWinogradOutputs, output % kWinogradOutputs));
    }
    alignas(kAlignment) std::array<float, size_t{kTileOutputs} * kWidestPanel> sums;
    const int64_t most =
        packed_.is_narrow() ? std::min(kMostTermsPerSum, kWidenedFloats / planes_.width) : kMostTermsPerSum;
    for (int64_t tap = 0; tap < filter_taps(); ++tap) {
      for (int64_t channel = 0; channel < plan_.inputs; channel += most) {
        const int64_t segment = offset({tap / plan_.axes[1].taps, tap % plan_.axes[1].taps}) + channel;
        const StoredFloats filters = filters_at(panel, tap * plan_.inputs + channel);
        multiply_stored_panel(kernels_,
                              {.rows = rows.data(),
                               .row_count = count,
                               .segments = &segment,
                               .segment_count = 1,
                               .segment_depth = std::min(most, plan_.inputs - channel),
                               .panel = filters.floats(),
                               .columns = width_of(panel),
                               .output = sums.data(),
                               .output_stride = kWidestPanel,
                               .accumulate = tap > 0 || channel > 0,
                               .upcoming = filters.floats()},
                              filters);
      }
    }
    for (const float* sum = sums.data(); chosen != 0; chosen &= chosen - 1, sum += kWidestPanel)
      std::copy_n(sum, width_of(panel), outputs + int64_t{std::countr_zero(chosen)} * kWidestPanel);
  }

  void store_outputs(int64_t tile, int64_t panel, const float* sums, float* copy) const {
    constexpr int64_t kLineSize = int64_t{kWinogradOutputs} * kWidestPanel;
    alignas(kAlignment) std::array<float, kWinogradOutputs * kLineSize> outputs;
    transform(WinogradStep::Output, in_planes(sums, planes_.sum_step, planes_.width),
              {outputs.data(), kLineSize, kWidestPanel}, width_of(panel));

    const auto& [down, across] = plan_.axes;
    const auto [item, first] = place_of(tile);
    const int64_t column = panel * planes_.width;
    const float* squares = sums + plan_.plane_count() * planes_.sum_step;
    uint32_t unsafe = kernels_.find_unsafe_outputs({outputs.data(), squares, squares + planes_.sum_step,
                                                    facts_.factors() + column, safety_factor_, width_of(panel)});
    if (unsafe != 0) unsafe &= outputs_in_image(first);
    if (unsafe != 0) sum_plainly({item, first}, panel, unsafe, copy, outputs.data());

    const int axis = plan_.inner.image_axis;
    const int64_t pixel_step = plan_.axes[axis].dilation * (axis == 0 ? across.output : 1);
    for (int64_t line = 0; line < kWinogradOutputs; ++line) {
      const int64_t count = outputs_in_line(first, line);
      if (count == 0) return;
      const Place at = moved(first, dilations(), line, 0);
      const int64_t pixel = (item * down.output + at[0]) * across.output + at[1];
      Epilogue epilogue = epilogue_from(epilogue_, pixel, column);
      epilogue.residual_stride *= pixel_step;
      kernels_.finish_rows({outputs.data() + line * kLineSize, kWidestPanel}, epilogue,
                           {images_.output + pixel * images_.output_stride + column, pixel_step * images_.output_stride,
                            count, columns_of(panel)});
    }
  }

  const KernelTable& kernels_;
  const WinogradPlan& plan_;
  WinogradPlanes planes_;
  const ImagePair& images_;
  StoredFloats packed_;
  const FilterFacts& facts_;
  float safety_factor_;
  const Epilogue& epilogue_;
  float* scratch_;
};

}  // namespace

void convolve_by_winograd(const KernelTable& kernels, const Threads& threads, const WinogradPlan& plan,
                          const ImagePair& images, StoredFloats packed, const FilterFacts& facts,
                          const Epilogue& epilogue, float* scratch) {
  WinogradConvolution(kernels, plan, images, packed, facts, epilogue, scratch).run(threads);
}

}  // namespace loadstone::kernels
