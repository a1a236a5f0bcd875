#include "ops/nn/window.h"

#include "base/arithmetic.h"
#include "ops/expansion.h"
#include "ops/nn/empty_operands.h"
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

// From the first tap to the last. The limit is beyond any tensor, and leaves room to add sizes and padding.
int64_t extent_of(const kernels::WindowAxis& axis) {
  constexpr int64_t kMostExtent = int64_t{1} << 60;
  if (axis.taps - 1 >= kMostExtent / axis.dilation)
    fail_argument("a kernel of {} with dilation {} is larger than any image.", axis.taps, axis.dilation);
  return (axis.taps - 1) * axis.dilation + 1;
}

Shape list_or_default(const Shape& values, std::string_view name, int64_t count, int64_t fallback) {
  if (values.empty()) return Shape::filled(count, fallback);
  if (values.rank() != count)
    fail_argument("\"{}\" is {}, but the input's spatial axes need {} values.", name, values, count);
  return values;
}

void visit_taps(const kernels::Window& window, const Shape& output, int64_t axis, int64_t tap, int64_t pixel,
                FunctionRef<void(int64_t, int64_t)> visit) {
  const kernels::WindowAxis along = window.axis(axis);
  const kernels::TapRange inside = along.taps_inside(output[axis]);
  for (int64_t i = inside.first; i < inside.end; ++i) {
    const int64_t place = pixel * along.input + along.position(output[axis], i);
    axis + 1 == window.rank() ? visit(tap * along.taps + i, place)
                              : visit_taps(window, output, axis + 1, tap * along.taps + i, place, visit);
  }
}

}  // namespace

ImageShape ImageShape::of(const Tensor& image, bool channels_last) {
  require_rank_at_least(image, "the input", 3);
  const Shape& shape = image.shape();
  require_modest_if_empty(shape);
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
      pads_(auto_pad_ == AutoPad::NotSet ? window_list(attributes, "pads", 0) : Shape{}),
      output_padding_(window_list(attributes, "output_padding", 0)),
      output_shape_(window_list(attributes, "output_shape", 0)) {}

Shape WindowAttributes::strides(int64_t rank) const { return list_or_default(strides_, "strides", rank, 1); }

Shape WindowAttributes::dilations(int64_t rank) const { return list_or_default(dilations_, "dilations", rank, 1); }

Shape WindowAttributes::taps_of(const Shape& weights) const {
  Shape taps = weights.slice(2, weights.rank());
  if (!kernel_shape_.empty() && kernel_shape_ != taps) {
    fail_argument("kernel_shape is {}, but the weights have the shape {}.", kernel_shape_, weights);
  }
  return taps;
}

kernels::Window WindowAttributes::draft_window(const Shape& spatial, const Shape& taps) const {
  const int64_t rank = spatial.rank();
  if (taps.rank() != rank || taps.element_count() == 0) {
    fail_argument("a kernel of {} does not fit an input whose spatial axes are {}.", taps, spatial);
  }
  const Shape pads = list_or_default(pads_, "pads", 2 * rank, 0);
  return {spatial, spatial, taps, strides(rank), dilations(rank), pads.slice(0, rank), pads.slice(rank, 2 * rank)};
}

kernels::Window WindowAttributes::window_making(const Shape& spatial, const Shape& taps) const {
  kernels::Window window = draft_window(spatial, taps);
  const int64_t rank = window.rank();
  const Shape extra = list_or_default(output_padding_, "output_padding", rank, 0);
  // Some exporters include the batch and the channels.
  const Shape wanted = list_or_default(
      output_shape_.rank() == rank + 2 ? output_shape_.slice(2, rank + 2) : output_shape_, "output_shape", rank, -1);
  const bool same = auto_pad_ == AutoPad::SameUpper || auto_pad_ == AutoPad::SameLower;
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t full =
        checked_add(checked_multiply(spatial[i] - 1, window.stride[i]), extra[i] + extent_of(window.axis(i)));
    if (wanted[i] >= 0 || same) {
      // As in ONNX Runtime, SAME never makes the output larger than the full one.
      const int64_t padding =
          full - (wanted[i] >= 0 ? wanted[i] : std::min(full, checked_multiply(spatial[i], window.stride[i])));
      // An output that is larger than the full one grows at its end.
      window.pad_before[i] = checked_add(std::max<int64_t>(padding, 0), auto_pad_ == AutoPad::SameUpper ? 0 : 1) / 2;
      window.pad_after[i] = padding - window.pad_before[i];
    }
    window.input[i] = full - window.pad_before[i] - window.pad_after[i];
    if (window.input[i] < 0) fail_argument("the padding of spatial axis {} is more than its {} elements.", i, full);
  }
  return window;
}

kernels::Window WindowAttributes::window_over(const Shape& spatial, const Shape& taps, bool is_pool) const {
  kernels::Window window = draft_window(spatial, taps);
  for (int64_t i = 0; i < window.rank(); ++i) {
    const int64_t stride = window.stride[i];
    const int64_t extent = extent_of(window.axis(i));
    if (auto_pad_ == AutoPad::SameUpper || auto_pad_ == AutoPad::SameLower) {
      window.output[i] = ceil_div(spatial[i], stride);
      const int64_t needed = (window.output[i] - 1) * stride - spatial[i] + extent;
      const int64_t padding = is_pool ? needed : std::max<int64_t>(needed, 0);
      window.pad_before[i] = (padding + (auto_pad_ == AutoPad::SameLower ? 1 : 0)) / 2;
      window.pad_after[i] = std::max<int64_t>(padding - window.pad_before[i], 0);
      continue;
    }
    const int64_t padded = checked_add(spatial[i], window.pad_before[i] + window.pad_after[i]);
    const int64_t room = padded - extent;
    if (is_pool ? room <= -2 * stride : room < 0) {
      fail_argument(
          "the window spans {} on spatial axis {}, but the input has only {} with its padding. Use a larger input.",
          extent, i, padded);
    }
    window.output[i] =
        room < 0 && spatial[i] == 0 ? 0 : (ceil_mode_ && room > 0 ? ceil_div(room, stride) : room / stride) + 1;
    // Rounding up may not add a window that starts in the padding after the input.
    if (ceil_mode_ && (window.output[i] - 1) * stride >= spatial[i] + window.pad_before[i]) --window.output[i];
  }
  return window;
}

ConvolutionAttributes::ConvolutionAttributes(const Attributes& attributes)
    : WindowAttributes(attributes), groups_(attributes.integer("group", 1)) {
  if (groups_ < 1) fail_graph("the attribute \"group\" is {}, but must be at least 1.", groups_);
}

kernels::Filters ConvolutionAttributes::filters_of(const Shape& weights) const {
  if (weights.rank() < 3 || weights[0] % groups_ != 0) {
    fail_argument("the weights have the shape {}, but need rank 3 or more, and filters that divide into {} groups.",
                  weights, groups_);
  }
  require_modest_if_empty(weights);
  const int64_t taps = weights[1] > 0 ? weights.product(2, weights.rank()) : 1;
  return {groups_, weights[1], weights[0] / groups_, taps, weights.rank() - 2};
}

ConvolutionGeometry ConvolutionAttributes::geometry_of(const Tensor& input, bool channels_last,
                                                       const Shape& weights) const {
  ConvolutionGeometry geometry = {.input = ImageShape::of(input, channels_last), .filters = filters_of(weights)};
  if (geometry.input.channels != checked_multiply(groups_, weights[1])) {
    fail_argument("the input has {} channels, but the weights {} with group {} need {}.", geometry.input.channels,
                  weights, groups_, groups_ * weights[1]);
  }
  geometry.window = window_over(geometry.input.spatial, taps_of(weights));
  geometry.output = {geometry.input.batch, weights[0], geometry.window.output};
  if (weights[1] == 0) {
    const Shape ones = Shape::filled(geometry.window.rank(), 1);
    const Shape zeros = Shape::filled(geometry.window.rank(), 0);
    geometry.window = {geometry.output.spatial, geometry.output.spatial, ones, ones, ones, zeros, zeros};
  }
  return geometry;
}

void skip_unread_pixels(Graph& graph, Node& node) {
  const std::string auto_pad = node.attributes.get_or<std::string>("auto_pad", "");
  if (!auto_pad.starts_with("SAME_") || node.input(0) == nullptr || node.input(1) == nullptr) return;
  const Shape strides = window_list(node.attributes, "strides", 1);
  const int64_t rank = strides.rank();
  const WindowAttributes attributes(node.attributes);
  // ONNX Runtime refuses SAME with dilations.
  if (rank == 0 || attributes.dilations(rank) != Shape::filled(rank, 1)) return;

  // Of `unread` pixels, (unread - spared) / 2 are skipped. There are at most stride - taps.
  const int64_t spared = auto_pad == "SAME_UPPER" ? 1 : 2;
  const Constant* weights = node.constant_input(1);
  const Shape taps = weights != nullptr && weights->shape().rank() == rank + 2 ? attributes.taps_of(weights->shape())
                                                                               : Shape::filled(rank, 1);
  bool may_skip = false;
  for (int64_t i = 0; i < rank; ++i) may_skip = may_skip || strides[i] - taps[i] - spared >= 2;
  if (!may_skip) return;

  Expansion e(graph, node);
  Shape axes = identity_permutation(rank);
  for (int64_t& axis : axes) axis += node.attributes.flag("channels_last", false) ? 1 : 2;
  Variable* sizes = e("Gather", {e("Shape", {e.input(0)}), e.integers(axes)});
  Variable* from_last_start =
      e("Add", {e("Mod", {e("Sub", {sizes, e.integer(1)}), e.integers(strides)}), e.integer(1)});
  Variable* unread = e("Sub", {from_last_start, e("Shape", {e.input(1)}, {{"start", 2}})});
  Variable* skipped = e("Max", {e("Div", {e("Sub", {unread, e.integer(spared)}), e.integer(2)}), e.integer(0)});
  graph.set_input(node, 0, e("Slice", {e.input(0), skipped, sizes, e.integers(axes)}));
}

void for_each_tap(const kernels::Window& window, int64_t output_pixel, FunctionRef<void(int64_t, int64_t)> visit) {
  if (window.rank() == 0) return visit(0, 0);
  if (window.input.element_count() > 0) visit_taps(window, coordinates_of(output_pixel, window.output), 0, 0, 0, visit);
}

}  // namespace loadstone
