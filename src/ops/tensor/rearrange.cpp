// Operators whose output is one strided view of their input.
#include "base/arithmetic.h"
#include "ops/families.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

class Rearranging : public Operator {
 public:
  void prepare(Planning& plan) const final {
    const View view = view_of(plan, plan.input(0).shape());
    plan.set_output(0, plan.input(0).type(), view.shape);
    if (is_dense(view) && view.region.offset * bits_of(plan.input(0).type()) % 8 == 0) {
      plan.request({AliasRequest::Kind::View, 0, 0, view.region.offset});
    }
  }

  void run(Context& context) const final {
    copy_region(context.threads(), context.input(0), view_of(context, context.input(0).shape()).region,
                context.output(0));
  }

 protected:
  struct View {
    Shape shape;
    Region region;
  };

 private:
  virtual View view_of(const Operands& operands, const Shape& shape) const = 0;

  static bool is_dense(const View& view) {
    const Shape dense = strides_of(view.shape);
    for (int64_t axis = 0; axis < dense.rank(); ++axis) {
      if (view.shape[axis] != 1 && view.region.strides[axis] != dense[axis]) return false;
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
      const int64_t end = std::clamp<int64_t>(ends[i] < 0 ? ends[i] + size : ends[i], -backward, size - backward);
      view.shape[axis] = ceil_div(std::max<int64_t>(step > 0 ? end - start : start - end, 0), std::abs(step));
      view.region.offset += start * view.region.strides[axis];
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

}  // namespace

void register_rearrange(Registry& registry) {
  registry.add<Transpose>("Transpose");
  registry.add<Slice>("Slice")
      .inputs(3, 5)
      .plans_with({1, 2, 3, 4})
      .along_axes_in(3)
      .was_attribute("starts", 1, 10)
      .was_attribute("ends", 2, 10)
      .was_attribute("axes", 3, 10);
  registry.add<Expand>("Expand").since(8).inputs(2).plans_with({1});
}

}  // namespace loadstone
