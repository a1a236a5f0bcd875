#include "ops/nn/window.h"

#include "base/arithmetic.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// The upper limit keeps the products of these with a tensor's sizes within 64 bits.
Shape window_list(const Attributes& attributes, std::string_view name, int64_t least) {
  Shape values = attributes.integers(name);
  if (std::ranges::any_of(values, [&](int64_t value) { return value < least || value > INT32_MAX; })) {
    fail_graph("the attribute \"{}\" is {}, but each must be from {} to {}.", name, values, least, INT32_MAX);
  }
  return values;
}

Shape list_or_default(const Shape& values, std::string_view name, int64_t count, int64_t fallback) {
  if (values.empty()) return Shape::filled(count, fallback);
  if (values.rank() != count)
    fail_argument("\"{}\" is {}, but the input's spatial axes need {} values.", name, values, count);
  return values;
}

void visit_taps(const kernels::Window& window, const Shape& output, int64_t axis, int64_t tap, int64_t pixel,
                FunctionRef<void(int64_t, int64_t)> visit) {
  if (axis == window.rank()) return visit(tap, pixel);
  const kernels::WindowAxis along = window.axis(axis);
  const kernels::TapRange inside = along.taps_inside(output[axis]);
  for (int64_t i = inside.first; i < inside.end; ++i) {
    visit_taps(window, output, axis + 1, tap * along.taps + i, pixel * along.input + along.position(output[axis], i),
               visit);
  }
}

}  // namespace

ImageShape ImageShape::of(const Tensor& image, bool channels_last) {
  require_rank_at_least(image, "the input", 3);
  const Shape& shape = image.shape();
  if (channels_last) return {shape[0], shape.back(), shape.slice(1, shape.rank() - 1)};
  return {shape[0], shape[1], shape.slice(2, shape.rank())};
}

Shape ImageShape::to_shape(bool channels_last) const {
  return channels_last ? joined(joined({batch}, spatial), {channels}) : joined({batch, channels}, spatial);
}

WindowAttributes::WindowAttributes(const Attributes& attributes)
    : auto_pad_(attributes.get_or<std::string>("auto_pad", "").empty()
                    ? AutoPad::NotSet
                    : attributes.choice<AutoPad>("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"})),
      ceil_mode_(attributes.flag("ceil_mode", false)),
      kernel_shape_(window_list(attributes, "kernel_shape", 1)),
      strides_(window_list(attributes, "strides", 1)),
      dilations_(window_list(attributes, "dilations", 1)),
      pads_(auto_pad_ == AutoPad::NotSet ? window_list(attributes, "pads", 0) : Shape{}) {}

kernels::Window WindowAttributes::window_over(const Shape& spatial, const Shape& taps, bool may_be_empty) const {
  const int64_t rank = spatial.rank();
  if (taps.rank() != rank || taps.element_count() == 0) {
    fail_argument("a kernel of {} does not fit an input whose spatial axes are {}.", taps, spatial);
  }
  const Shape pads = list_or_default(pads_, "pads", 2 * rank, 0);
  kernels::Window window = {.input = spatial,
                            .output = spatial,
                            .taps = taps,
                            .stride = list_or_default(strides_, "strides", rank, 1),
                            .dilation = list_or_default(dilations_, "dilations", rank, 1),
                            .pad_before = pads.slice(0, rank),
                            .pad_after = pads.slice(rank, 2 * rank)};
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t stride = window.stride[i];
    const int64_t extent = checked_add(checked_multiply(taps[i] - 1, window.dilation[i]), 1);
    if (auto_pad_ == AutoPad::SameUpper || auto_pad_ == AutoPad::SameLower) {
      window.output[i] = ceil_div(spatial[i], stride);
      const int64_t padding = std::max<int64_t>((window.output[i] - 1) * stride - spatial[i] + extent, 0);
      window.pad_before[i] = (padding + (auto_pad_ == AutoPad::SameLower ? 1 : 0)) / 2;
      window.pad_after[i] = padding - window.pad_before[i];
      continue;
    }
    const bool rounds_up = ceil_mode_ && auto_pad_ == AutoPad::NotSet;
    const int64_t room = checked_add(spatial[i], window.pad_before[i] + window.pad_after[i] + stride) - extent -
                         (rounds_up ? 1 : stride);
    if (room < (may_be_empty ? -stride : 0)) {
      fail_argument(
          "the window spans {} on spatial axis {}, but the input has only {} with its padding. Use a larger input.",
          extent, i, spatial[i] + window.pad_before[i] + window.pad_after[i]);
    }
    window.output[i] = room < 0 ? 0 : room / stride + 1;
    // Rounding up may not add a window that starts in the padding after the input.
    if (rounds_up && (window.output[i] - 1) * stride >= spatial[i] + window.pad_before[i]) --window.output[i];
  }
  return window;
}

void for_each_tap(const kernels::Window& window, int64_t output_pixel, FunctionRef<void(int64_t, int64_t)> visit) {
  visit_taps(window, coordinates_of(output_pixel, window.output), 0, 0, 0, visit);
}

}  // namespace loadstone
