#include "base/arithmetic.h"
#include "ops/copying_operator.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/indices.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class Pad final : public CopyingOperator {
 public:
  explicit Pad(const Node& node)
      : mode_(node.attributes.choice<Mode>("mode", {"constant", "reflect", "edge", "wrap"})),
        value_was_attribute_(node.opset < 11) {}

  void prepare(Planning& plan) const override {
    if (has_value(plan))
      require_one_element(value_was_attribute_ ? plan.input(2) : plan.input_like_first(2), "the constant value");
    const Layout layout = layout_of(plan);
    plan.set_output(0, plan.input(0).type(), layout.padded);
    if (mode_ != Mode::Constant && layout.kept.element_count() == 0 && layout.padded.element_count() > 0) {
      fail_argument("nothing of {} is left to pad with. Use the mode \"constant\".", plan.input(0));
    }
  }

  void for_each_copy(const Operands& operands, FunctionRef<void(const RegionCopy&)> visit) const override {
    const Tensor& input = operands.input(0);
    const Layout layout = layout_of(operands);
    if (mode_ == Mode::Constant)
      visit({has_value(operands) ? 2 : RegionCopy::kZeros, 0, {layout.padded.element_count()}, {0, {0}}, {0, {1}}});
    if (layout.kept.element_count() == 0) return;

    Region from = {0, strides_of(input.shape())};
    Region to = {0, strides_of(layout.padded)};
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      from.offset += layout.cropped[axis] * from.strides[axis];
      to.offset += layout.added[axis] * to.strides[axis];
    }
    visit({0, 0, layout.kept, from, to});
    if (mode_ == Mode::Constant) return;

    // Grow the filled box one axis at a time, from its own elements.
    Shape box = layout.kept;
    for (int64_t axis = input.rank() - 1; axis >= 0; --axis) {
      const int64_t after = layout.padded[axis] - layout.added[axis];
      fill_margin(visit, box, to, axis, -layout.added[axis], 0);
      fill_margin(visit, box, to, axis, box[axis], after);
      to.offset -= layout.added[axis] * to.strides[axis];
      box[axis] = layout.padded[axis];
    }
  }

 private:
  enum class Mode { Constant, Reflect, Edge, Wrap };

  // Negative pads crop first. `cropped` and `added` are at the start of each axis.
  struct Layout {
    Shape cropped, kept, added, padded;
  };

  // Exporters write an empty tensor for "no value".
  static bool has_value(const Operands& operands) { return operands.has_input(2) && operands.input(2).size() > 0; }

  static Layout layout_of(const Operands& operands) {
    const Shape& shape = operands.input(0).shape();
    const Tensor& pads = operands.input(1, kIndexTypes);
    const Shape axes = operands.has_input(3) ? operands.integers(3) : identity_permutation(shape.rank());
    if (pads.size() != 2 * axes.rank())
      fail_argument("the pads are {}, but {} axes need {}.", operands.integers(1), axes.rank(), 2 * axes.rank());
    const Shape zeros = Shape::filled(shape.rank(), 0);
    mark_distinct_axes(axes, shape.rank());

    Layout layout = {zeros, shape, zeros, shape};
    for (int64_t i = 0; i < axes.rank(); ++i) {
      const int64_t axis = normalize_axis(axes[i], shape.rank());
      const int64_t before = index_at(pads, i);
      const int64_t after = index_at(pads, axes.rank() + i);
      layout.padded[axis] = checked_add(checked_add(shape[axis], before), after);
      if (layout.padded[axis] < 0)
        fail_argument("the pads {} remove more than {} has.", operands.integers(1), operands.input(0));
      layout.cropped[axis] = -std::clamp<int64_t>(before, -shape[axis], 0);
      layout.kept[axis] = std::max<int64_t>(shape[axis] - layout.cropped[axis] + std::min<int64_t>(after, 0), 0);
      layout.added[axis] = std::clamp<int64_t>(before, 0, layout.padded[axis]);
    }
    return layout;
  }

  // The position within `size` kept elements that a position outside them repeats.
  int64_t source_of(int64_t position, int64_t size) const {
    if (mode_ == Mode::Edge || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
    const int64_t period = mode_ == Mode::Wrap ? size : 2 * size - 2;
    const int64_t phase = (position % period + period) % period;
    return phase < size ? phase : period - phase;
  }

  // Positions are counted from the box's start. Each stretch whose sources are evenly spaced is one copy.
  void fill_margin(FunctionRef<void(const RegionCopy&)> visit, const Shape& box, const Region& filled, int64_t axis,
                   int64_t first, int64_t end) const {
    Shape stretch = box;
    for (; first < end; first += stretch[axis]) {
      const int64_t source = source_of(first, box[axis]);
      const int64_t step = source_of(first + 1, box[axis]) - source;
      int64_t& length = stretch[axis] = 1;
      while (first + length < end && source_of(first + length, box[axis]) == source + length * step) ++length;

      Region from = {filled.offset + source * filled.strides[axis], filled.strides};
      from.strides[axis] *= step;
      const Region to = {filled.offset + first * filled.strides[axis], filled.strides};
      visit({RegionCopy::kSameOutput, 0, stretch, from, to});
    }
  }

  Mode mode_;
  bool value_was_attribute_;  // It is then float32, whatever the input's type.
};

// Negative pads crop. An odd difference crops more, or pads more, at the end.
void expand_center_crop_pad(Expansion& e) {
  Variable* sizes = e("Shape", {e.input(0)});
  Variable* axes = e.attributes().has("axes") ? e.integers(e.attributes().integers("axes")) : nullptr;
  Variable* change =
      e("Sub", {e.cast(e.input(1), ElementType::Int64), axes != nullptr ? e("Gather", {sizes, axes}) : sizes});
  Variable* before = e("Div", {change, e.integer(2)});
  e.give(e("Pad", {e.input(0), e("Concat", {before, e("Sub", {change, before})}, {{"axis", 0}}), nullptr, axes}));
}

}  // namespace

void register_pad(Registry& registry) {
  registry.add<Pad>("Pad")
      .keeps_type()
      .inputs(2, 4)
      .plans_with({1, 3})
      .along_axes_in(3, true)
      .was_attribute("paddings", 1, 2)
      .was_attribute("pads", 1, 11)
      .was_attribute("value", 2, 11)
      .attributes({"mode"});
  registry.expand("CenterCropPad", expand_center_crop_pad).since(18).inputs(2).attributes({"axes"});
}

}  // namespace loadstone
