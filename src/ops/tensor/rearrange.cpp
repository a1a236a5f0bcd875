// Operators whose output is one strided view of their input.
#include "base/arithmetic.h"
#include "ops/copying_operator.h"
#include "ops/families.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class Rearranging : public CopyingOperator {
 public:
  void prepare(Planning& plan) const final {
    const View view = view_of(plan, plan.input(0).shape());
    plan.set_output(0, plan.input(0).type(), view.merged.value_or(view.shape));
    // The offset and strides of an empty view could be beyond any memory.
    if (!plan.has_output_elements() || view.region.offset * bits_of(plan.input(0).type()) % 8 != 0) return;
    if (has_row_stride(view, 0)) return plan.request({AliasRequest::Kind::View, 0, 0, view.region.offset});
    // A part of the channels.
    const int64_t stride = plan.input(0).rank() > 0 ? plan.input(0).shape().back() : 0;
    if (!view.merged && stride > view.shape.back() && has_row_stride(view, stride))
      plan.request({AliasRequest::Kind::View, 0, 0, view.region.offset, stride});
  }

  void for_each_copy(const Operands& operands, FunctionRef<void(const RegionCopy&)> visit) const final {
    const View view = view_of(operands, operands.input(0).shape());
    visit({0, 0, view.shape, view.region, {0, strides_of(view.shape)}});
  }

 protected:
  struct View {
    Shape shape;
    Region region;
    std::optional<Shape> merged;  // The output's shape, if it joins some of the view's axes.
  };

 private:
  virtual View view_of(const Operands& operands, const Shape& shape) const = 0;

  // It stops at the first difference: strides that the view does not have could overflow.
  static bool has_row_stride(const View& view, int64_t row_stride) {
    int64_t expected = 1;
    for (int64_t axis = view.shape.rank() - 1; axis >= 0; --axis) {
      if (view.shape[axis] != 1 && view.region.strides[axis] != expected) return false;
      expected *= axis == view.shape.rank() - 1 && row_stride != 0 ? row_stride : view.shape[axis];
    }
    return true;
  }
};

class Transpose final : public Rearranging {
 public:
  explicit Transpose(const Node& node) : order_(node.attributes.integers("perm")) {
    if (!is_permutation(order_)) fail_graph("the attribute \"perm\" is {}, but must name each axis once.", order_);
  }

 private:
  View view_of(const Operands& operands, const Shape& shape) const override {
    Shape order = order_;
    if (order.empty()) {
      order = identity_permutation(shape.rank());
      std::ranges::reverse(order);
    }
    require_rank(operands.input(0), "the input", order.rank());
    return {permuted(shape, order), {0, permuted(strides_of(shape), order)}};
  }

  Shape order_;
};

// What FusedMatMul does to a factor of any rank: "batch" moves the first axis to the last but one, and "matrix" then
// swaps the last two.
class TransposeMatrices final : public Rearranging {
 public:
  explicit TransposeMatrices(const Node& node)
      : moves_first_(node.attributes.flag("batch", false)), swaps_last_(node.attributes.flag("matrix", false)) {}

 private:
  View view_of(const Operands& /*operands*/, const Shape& shape) const override {
    Shape order = identity_permutation(shape.rank());
    if (moves_first_ && order.rank() > 2) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (swaps_last_ && order.rank() > 1) std::swap(order[order.rank() - 2], order.back());
    return {permuted(shape, order), {0, permuted(strides_of(shape), order)}};
  }

  bool moves_first_;
  bool swaps_last_;
};

class Slice final : public Rearranging {
  View view_of(const Operands& operands, const Shape& shape) const override {
    const Shape starts = operands.integers(1);
    const Shape ends = operands.integers(2);
    const Shape axes = operands.has_input(3) ? operands.integers(3) : identity_permutation(starts.rank());
    const Shape steps = operands.has_input(4) ? operands.integers(4) : Shape::filled(starts.rank(), 1);
    if (ends.rank() != starts.rank() || axes.rank() != starts.rank() || steps.rank() != starts.rank()) {
      fail_argument("starts {}, ends {}, axes {} and steps {} must be of one length.", starts, ends, axes, steps);
    }
    mark_distinct_axes(axes, shape.rank());

    View view = {shape, {0, strides_of(shape)}};
    for (int64_t i = 0; i < axes.rank(); ++i) {
      if (steps[i] == 0) fail_argument("the steps are {}, but none may be 0.", steps);
      const int64_t axis = normalize_axis(axes[i], shape.rank());
      const int64_t size = shape[axis];
      if (size == 0) continue;
      // Clamping the step changes no result, and keeps the arithmetic from overflowing.
      const int64_t step = std::clamp(steps[i], -size, size);
      const int64_t backward = step < 0 ? 1 : 0;
      const int64_t start = std::clamp<int64_t>(starts[i] < 0 ? starts[i] + size : starts[i], 0, size - backward);
      // Exporters write the largest integer for "no end", even with a negative step, and ONNX Runtime reads it so.
      const bool is_open = ends[i] == INT64_MAX || ends[i] == INT32_MAX;
      const int64_t open_end = step < 0 ? -1 : size;
      const int64_t end =
          is_open ? open_end : std::clamp<int64_t>(ends[i] < 0 ? ends[i] + size : ends[i], -backward, size - backward);
      view.shape[axis] = ceil_div(std::max<int64_t>(step > 0 ? end - start : start - end, 0), std::abs(step));
      if (view.shape[axis] > 0) view.region.offset += start * view.region.strides[axis];
      view.region.strides[axis] *= step;
    }
    return view;
  }
};

class Expand final : public Rearranging {
  View view_of(const Operands& operands, const Shape& shape) const override {
    const Shape result = broadcast(shape, operands.integers(1));
    return {result, {0, broadcast_strides(shape, result.rank())}};
  }
};

class Tile final : public Rearranging {
  View view_of(const Operands& operands, const Shape& shape) const override {
    // In opset 1, it took one count and its axis.
    Shape repeats = operands.has_input(2) ? Shape::filled(shape.rank(), 1) : operands.integers(1);
    if (operands.has_input(2)) {
      repeats[normalize_axis(operands.integer(2, "the axis"), shape.rank())] = operands.integer(1, "the count");
    }
    if (repeats.rank() != shape.rank() || std::ranges::any_of(repeats, [](int64_t count) { return count < 0; })) {
      fail_argument("the repeats are {}, but {} needs a count of 0 or more for each axis.", repeats, operands.input(0));
    }
    const Shape strides = strides_of(shape);
    View view = {{}, {0, {}}, shape};
    for (int64_t axis = 0; axis < shape.rank(); ++axis) {
      view.shape.append(Shape{repeats[axis], shape[axis]});
      view.region.strides.append(Shape{0, strides[axis]});
      (*view.merged)[axis] = checked_multiply(repeats[axis], shape[axis]);
    }
    return view;
  }
};

// DepthToSpace and SpaceToDepth. In the mode DCR, a block's place is the slower part of the channel's number.
class BlockShuffle final : public Rearranging {
 public:
  BlockShuffle(const Node& node, bool to_space)
      : to_space_(to_space),
        block_(node.attributes.bounded("blocksize", std::nullopt, 1)),
        channel_first_(node.attributes.choice<bool>("mode", {"DCR", "CRD"})) {}

 private:
  View view_of(const Operands& operands, const Shape& shape) const override {
    require_rank(operands.input(0), "the input", 4);
    const int64_t area = block_ * block_;
    if (to_space_ ? shape[1] % area != 0 : shape[2] % block_ != 0 || shape[3] % block_ != 0) {
      fail_argument("{} does not divide into blocks of {} x {}.", operands.input(0), block_, block_);
    }
    const int64_t channels = to_space_ ? shape[1] / area : shape[1];
    const int64_t height = to_space_ ? shape[2] : shape[2] / block_;
    const int64_t width = to_space_ ? shape[3] : shape[3] / block_;
    const Shape space = {shape[0], channels, height, block_, width, block_};
    space.element_count();  // With an empty input, the blocks may be too large to have strides.
    const Shape to_depth = channel_first_ ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4};
    const Shape depth = permuted(space, to_depth);
    if (!to_space_)
      return {depth,
              {0, permuted(strides_of(space), to_depth)},
              Shape{shape[0], checked_multiply(channels, area), height, width}};
    return {space,
            {0, permuted(strides_of(depth), inverse_permutation(to_depth))},
            Shape{shape[0], channels, checked_multiply(height, block_), checked_multiply(width, block_)}};
  }

  bool to_space_;
  int64_t block_;
  bool channel_first_;
};

// The windows along an axis, each as a new last axis.
class UnfoldTensor final : public Rearranging {
 public:
  explicit UnfoldTensor(const Node& node)
      : axis_(node.attributes.integer("dim", -1)),
        size_(node.attributes.bounded("size", std::nullopt, 1)),
        step_(node.attributes.bounded("step", 1, 1)) {}

 private:
  View view_of(const Operands& operands, const Shape& shape) const override {
    const int64_t axis = normalize_axis(axis_, shape.rank());
    if (shape[axis] < size_)
      fail_argument("axis {} of {} is shorter than a window of {}.", axis, operands.input(0), size_);
    View view = {joined(shape, {size_}), {0, strides_of(shape)}};
    view.shape[axis] = (shape[axis] - size_) / step_ + 1;
    view.region.strides.push_back(view.region.strides[axis]);
    view.region.strides[axis] *= std::min(step_, shape[axis]);
    return view;
  }

  int64_t axis_;
  int64_t size_;
  int64_t step_;
};

}  // namespace

void register_rearrange(Registry& registry) {
  registry.add<Transpose>("Transpose").keeps_type().attributes({"perm"});
  registry.add<Slice>("Slice")
      .inputs(3, 5)
      .keeps_type()
      .plans_with({1, 2, 3, 4})
      .along_axes_in(3)
      .was_attribute("starts", 1, 10)
      .was_attribute("ends", 2, 10)
      .was_attribute("axes", 3, 10);
  registry.add<Expand>("Expand").since(8).inputs(2).plans_with({1}).keeps_type();
  registry.add<Tile>("Tile").inputs(2, 3).plans_with({1, 2}).keeps_type();
  registry.add<BlockShuffle>("DepthToSpace", true).keeps_type().attributes({"blocksize", "mode"});
  registry.add<BlockShuffle>("SpaceToDepth", false).keeps_type().attributes({"blocksize", "mode"});
  registry.add<UnfoldTensor>("com.microsoft.UnfoldTensor").keeps_type().attributes({"dim", "size", "step"});
  registry.add<TransposeMatrices>("loadstone.TransposeMatrices").keeps_type();
}

}  // namespace loadstone
