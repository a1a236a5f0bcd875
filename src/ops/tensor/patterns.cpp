// Operators that lay a pattern over a tensor: triangles, diagonals and one-hot marks.
#include "base/convert.h"
#include "base/copy.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/strided_copy.h"
#include "ops/tensor/index_paths.h"
#include "ops/tensor/lines.h"

namespace loadstone {
namespace {

// Keeps the upper or lower triangle of the last two axes and zeroes the rest.
class Trilu final : public Operator {
 public:
  explicit Trilu(const Node& node) : upper_(node.attributes.flag("upper", true)) {}

  void prepare(Planning& plan) const override {
    require_whole_bytes(plan.input(0));
    require_rank_at_least(plan.input(0), "the input", 2);
    plan.set_output_like(0, plan.input(0));
    plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    Tensor& output = context.output(0);
    const int64_t rows = output.shape()[output.rank() - 2];
    const int64_t columns = output.shape().back();
    const int64_t diagonal = context.has_input(1) ? std::clamp(context.integer(1, "k"), -rows, columns) : 0;
    dispatch_by_size(output.type(), [&]<class T>() {
      const T* x = context.input(0).data<T>();
      T* y = output.data<T>();
      context.threads().for_ranges(output.size() / columns, columns, [&](int64_t first, int64_t last) {
        for (int64_t line = first, row = first % rows; line < last; ++line, row = row + 1 < rows ? row + 1 : 0) {
          const int64_t start = line * columns;
          const int64_t edge = start + std::clamp<int64_t>(row + diagonal + (upper_ ? 0 : 1), 0, columns);
          const int64_t kept = upper_ ? edge : start;
          if (x != y) std::copy(x + kept, x + (upper_ ? start + columns : edge), y + kept);
          std::fill(y + (upper_ ? start : edge), y + (upper_ ? edge : start + columns), T{});
        }
      });
    });
  }

 private:
  bool upper_;
};

class EyeLike final : public Operator {
 public:
  explicit EyeLike(const Node& node)
      : type_(node.attributes.element_type("dtype", ElementType::Undefined)),
        diagonal_(node.attributes.integer("k", 0)) {}

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0), "the input", 2);
    const ElementType type = type_ != ElementType::Undefined ? type_ : plan.input(0).type();
    if (!(kNumbers | kBooleans).has(type)) fail_argument("there is no identity matrix of {}.", type);
    plan.set_output(0, type, plan.input(0).shape());
  }

  void run(Context& context) const override {
    Tensor& output = context.output(0);
    const int64_t rows = output.shape()[0];
    const int64_t columns = output.shape()[1];
    const int64_t diagonal = std::clamp(diagonal_, -rows, columns);
    const int64_t first_row = std::max<int64_t>(-diagonal, 0);
    fill_with_zeros(output);
    copy_region(context.threads(), {std::min(rows, columns - diagonal) - first_row},
                Tensor::of<bool>({}, {true}).cast(output.type()), {0, {0}}, output,
                {first_row * (columns + 1) + diagonal, {columns + 1}});
  }

 private:
  ElementType type_;
  int64_t diagonal_;
};

// An index that is out of range marks nothing.
class OneHot final : public Operator {
 public:
  explicit OneHot(const Node& node) : axis_(node.attributes.integer("axis", -1)) {}

  void prepare(Planning& plan) const override {
    const Shape& indices = plan.input(0, kNumbers).shape();
    const int64_t depth = plan.integer(1, "the depth");
    if (depth < 1) fail_argument("the depth is {}, but must be at least 1.", depth);
    require_whole_bytes(plan.input(2));
    require_shape(plan.input(2), "the values", {2});
    const int64_t axis = normalize_axis(axis_, indices.rank() + 1);
    plan.set_output(0, plan.input(2).type(), with_axis(indices, axis, depth));
  }

  void run(Context& context) const override {
    Tensor& output = context.output(0);
    const Tensor indices = context.input(0).cast(ElementType::Int64);
    const Lines lines(output.shape(), axis_);
    fill_with(context.threads(), context.input(2), output);
    dispatch_by_size(output.type(), [&]<class T>() {
      for (int64_t line = 0; line < lines.count; ++line) {
        const int64_t index = indices.data<int64_t>()[line];
        if (index < -lines.length || index >= lines.length) continue;
        output.data<T>()[lines.start(line) + (index < 0 ? index + lines.length : index) * lines.step] =
            context.input(2).data<T>()[1];
      }
    });
  }

 private:
  int64_t axis_;
};

}  // namespace

void register_patterns(Registry& registry) {
  registry.add<Trilu>("Trilu").since(14).inputs(1, 2).keeps_type().attributes({"upper"});
  registry.add<EyeLike>("EyeLike").since(9).attributes({"dtype", "k"});
  registry.add<OneHot>("OneHot").since(9).inputs(3).plans_with({1}).keeps_type(2).attributes({"axis"});
}

}  // namespace loadstone
