// Operators that change only the shape, and those that report it.
#include "base/copy.h"
#include "ops/families.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class Reshaping : public Operator {
 public:
  void prepare(Planning& plan) const final {
    plan.set_output(0, plan.input(0).type(), new_shape(plan, plan.input(0).shape()));
    plan.request({AliasRequest::Kind::View, 0, 0});
  }

  void run(Context& context) const final { copy_tensor(context.input(0), context.output(0)); }

 private:
  virtual Shape new_shape(Planning& plan, const Shape& shape) const = 0;
};

class Reshape final : public Reshaping {
 public:
  explicit Reshape(const Node& node) : allow_zero_(node.attributes.bounded("allowzero", 0, 0, 1) == 1) {}

 private:
  Shape new_shape(Planning& plan, const Shape& shape) const override {
    Shape result = plan.integers(1);
    const auto refuse = [&](std::string_view reason) {
      fail_argument("{} cannot be reshaped to {}: {}.", plan.input(0), plan.integers(1), reason);
    };
    int64_t inferred = -1;
    for (int64_t axis = 0; axis < result.rank(); ++axis) {
      if (result[axis] == -1) {
        if (inferred >= 0) refuse("only one size may be -1");
        result[inferred = axis] = 1;
      } else if (result[axis] == 0 && !allow_zero_) {
        if (axis >= shape.rank()) refuse("a 0 copies the size of an axis that the input lacks");
        result[axis] = shape[axis];
      }
    }
    if (inferred >= 0) {
      if (result.element_count() == 0) refuse("beside a size of 0, -1 could be any size");
      result[inferred] = plan.input(0).size() / result.element_count();
    }
    if (result.element_count() != plan.input(0).size()) refuse("the number of elements would change");
    return result;
  }

  bool allow_zero_;
};

class Flatten final : public Reshaping {
 public:
  explicit Flatten(const Node& node) : axis_(node.attributes.integer("axis", 1)) {}

 private:
  Shape new_shape(Planning& /*plan*/, const Shape& shape) const override {
    const int64_t axis = axis_ == shape.rank() ? axis_ : normalize_axis(axis_, shape.rank());
    return {shape.product(0, axis), shape.product(axis, shape.rank())};
  }

  int64_t axis_;
};

class Squeeze final : public Reshaping {
  Shape new_shape(Planning& plan, const Shape& shape) const override {
    // As in ONNX Runtime, an empty list means the same as none.
    const bool all_ones = plan.integers(1).empty();
    if (all_ones) plan.note_rank_depends_on_sizes();
    const Shape removed = mark_axes(plan.integers(1), shape.rank());
    Shape result;
    for (int64_t axis = 0; axis < shape.rank(); ++axis) {
      if (removed[axis] != 0 && shape[axis] != 1)
        fail_argument("axis {} of {} must have size 1 to be removed.", axis, plan.input(0));
      if (all_ones ? shape[axis] != 1 : removed[axis] == 0) result.push_back(shape[axis]);
    }
    return result;
  }
};

class Unsqueeze final : public Reshaping {
  Shape new_shape(Planning& plan, const Shape& shape) const override {
    const Shape axes = plan.integers(1);
    Shape result = mark_distinct_axes(axes, shape.rank() + axes.rank());
    const int64_t* kept = shape.begin();
    for (int64_t& size : result) size = size != 0 ? 1 : *kept++;
    return result;
  }
};

// Makes a vector one row of a matrix, as the operators of ai.onnx.ml read it.
class AsRows final : public Reshaping {
  Shape new_shape(Planning& plan, const Shape& shape) const override {
    return shape.rank() < 2 ? Shape{1, plan.input(0).size()} : shape;
  }
};

class ShapeOf final : public Operator {
 public:
  explicit ShapeOf(const Node& node)
      : start_(node.attributes.integer("start", 0)), end_(node.attributes.integer("end", INT64_MAX)) {}

  void prepare(Planning& plan) const override {
    const int64_t rank = plan.input(0).rank();
    plan.set_output(0, ElementType::Int64, {std::max<int64_t>(clamped(end_, rank) - clamped(start_, rank), 0)});
  }

  void run(Context& context) const override {
    const Shape& shape = context.input(0).shape();
    std::copy_n(shape.begin() + clamped(start_, shape.rank()), context.output(0).size(),
                context.output(0).data<int64_t>());
  }

 private:
  static int64_t clamped(int64_t axis, int64_t rank) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  }

  int64_t start_;
  int64_t end_;
};

class SizeOf final : public Operator {
 public:
  void prepare(Planning& plan) const override { plan.set_output(0, ElementType::Int64, {}); }
  void run(Context& context) const override { *context.output(0).data<int64_t>() = context.input(0).size(); }
};

// It takes values of every kind, and any variable can serve as a graph's output, so it never needs to run.
void remove_identity(Graph& graph, Node& node) {
  graph.replace_uses(node.outputs[0], node.inputs[0]);
  graph.remove(node);
}

}  // namespace

void register_reshape(Registry& registry) {
  registry.add<Reshape>("Reshape")
      .keeps_type()
      .inputs(2)
      .plans_with({1})
      .was_attribute("shape", 1, 5)
      .attributes({"allowzero"});
  registry.add<Flatten>("Flatten").keeps_type().attributes({"axis"});
  registry.add<Squeeze>("Squeeze").keeps_type().inputs(1, 2).plans_with({1}).was_attribute("axes", 1, 13);
  registry.add<Unsqueeze>("Unsqueeze").keeps_type().inputs(2).plans_with({1}).was_attribute("axes", 1, 13);
  registry.add<ShapeOf>("Shape").shape_query().attributes({"end", "start"});
  registry.add<SizeOf>("Size").shape_query();
  registry.declare("Identity").lowered_by(remove_identity);
  registry.add<AsRows>("loadstone.AsRows").keeps_type();
}

}  // namespace loadstone
