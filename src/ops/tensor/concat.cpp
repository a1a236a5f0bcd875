// Concat and Split. Each asks the planner to make the parts views of the whole, and copies those that it refuses.
#include "base/arithmetic.h"
#include "ops/copying_operator.h"
#include "ops/families.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// For the part of `whole` that starts at `position` on `axis`.
void request_part(Planning& plan, AliasRequest request, const Shape& whole, int64_t axis, int64_t position) {
  request.offset = position * whole.product(axis + 1, whole.rank());
  request.row_stride = whole.product(0, axis) == 1 ? 0 : whole.back();
  plan.request(request);
}

// A part is dense, or has rows of one stride. In an empty whole, its offset could be beyond any memory.
bool parts_can_be_views(ElementType type, const Shape& whole, int64_t axis) {
  return !kSubByte.has(type) && whole.element_count() > 0 && (axis == whole.rank() - 1 || whole.product(0, axis) == 1);
}

class Concat final : public CopyingOperator {
 public:
  explicit Concat(const Node& node)
      : axis_(node.opset < 4 ? node.attributes.integer("axis", 1) : node.attributes.get<int64_t>("axis")) {}

  void prepare(Planning& plan) const override {
    Shape whole = plan.input(0).shape();
    const int64_t axis = normalize_axis(axis_, whole.rank());
    for (int i = 1; i < plan.input_count(); ++i) {
      Shape part = plan.input_like_first(i).shape();
      if (part.rank() == whole.rank()) part[axis] = whole[axis] = checked_add(whole[axis], part[axis]);
      if (part != whole) {
        fail_argument("{} and {} cannot be joined: they may differ only on axis {}.", plan.input(0), plan.input(i),
                      axis);
      }
    }
    plan.set_output(0, plan.input(0).type(), whole);

    if (!parts_can_be_views(plan.input(0).type(), whole, axis)) return;
    int64_t position = 0;
    for (int i = 0; i < plan.input_count(); position += plan.input(i++).shape()[axis]) {
      request_part(plan, {AliasRequest::Kind::Embed, i, 0}, whole, axis, position);
    }
  }

  void for_each_copy(const Operands& operands, FunctionRef<void(const RegionCopy&)> visit) const override {
    const int64_t axis = normalize_axis(axis_, operands.input(0).rank());
    RegionCopy copy = {.source = 0, .output = 0, .to = {0, strides_of(operands.output_shape(0))}};
    for (; copy.source < operands.input_count(); ++copy.source) {
      copy.shape = operands.input(copy.source).shape();
      copy.from = {0, strides_of(operands.input_operand(copy.source))};
      visit(copy);
      copy.to.offset += copy.shape[axis] * copy.to.strides[axis];
    }
  }

 private:
  int64_t axis_;
};

class Split final : public CopyingOperator {
 public:
  explicit Split(const Node& node) : axis_(node.attributes.integer("axis", 0)), last_may_be_short_(node.opset >= 18) {
    const int64_t count = node.attributes.integer("num_outputs", std::ssize(node.outputs));
    if (count != std::ssize(node.outputs))
      fail_graph("num_outputs is {}, but the node has {} outputs.", count, node.outputs.size());
  }

  void prepare(Planning& plan) const override {
    const Tensor& whole = plan.input(0);
    const int64_t axis = normalize_axis(axis_, whole.rank());
    const Shape sizes = part_sizes(plan, whole.shape()[axis]);
    const bool views = parts_can_be_views(whole.type(), whole.shape(), axis);
    Shape part = whole.shape();
    int64_t position = 0;
    for (int i = 0; i < plan.output_count(); position += sizes[i++]) {
      part[axis] = sizes[i];
      plan.set_output(i, whole.type(), part);
      if (views) request_part(plan, {AliasRequest::Kind::View, 0, i}, whole.shape(), axis, position);
    }
  }

  void for_each_copy(const Operands& operands, FunctionRef<void(const RegionCopy&)> visit) const override {
    const Shape& whole = operands.input(0).shape();
    const int64_t axis = normalize_axis(axis_, whole.rank());
    RegionCopy copy = {.source = 0, .output = 0, .shape = whole, .from = {0, strides_of(whole)}};
    for (const int64_t size : part_sizes(operands, whole[axis])) {
      copy.shape[axis] = size;
      copy.to = {0, strides_of(copy.shape)};
      if (operands.has_output(copy.output)) visit(copy);
      copy.from.offset += size * copy.from.strides[axis];
      ++copy.output;
    }
  }

 private:
  Shape part_sizes(const Operands& operands, int64_t total) const {
    const int64_t count = operands.output_count();
    Shape sizes = operands.integers(1);
    if (sizes.empty()) {
      sizes = Shape::filled(count, ceil_div(total, count));
      if (last_may_be_short_) sizes.back() = total - sizes[0] * (count - 1);
    }
    int64_t sum = 0;
    for (const int64_t size : sizes) sum = checked_add(sum, size);
    if (sizes.rank() != count || sum != total || std::ranges::min(sizes) < 0) {
      fail_argument("an axis of size {} cannot be split into {} outputs of the sizes {}.", total, count, sizes);
    }
    return sizes;
  }

  int64_t axis_;
  bool last_may_be_short_;
};

}  // namespace

void register_concat(Registry& registry) {
  registry.add<Concat>("Concat")
      .inputs(1, CountRange::kMany)
      .keeps_type()
      .strided_inputs()
      .embeds_inputs()
      .along_axis(1)
      .attributes({"axis"});
  registry.add<Split>("Split")
      .inputs(1, 2)
      .keeps_type()
      .outputs(1, CountRange::kMany)
      .plans_with({1})
      .along_axis(0)
      .was_attribute("split", 1, 13)
      .attributes({"axis", "num_outputs"});
}

}  // namespace loadstone
