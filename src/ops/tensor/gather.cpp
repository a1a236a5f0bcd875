// Operators that read elements by index.
#include "ops/character_charge.h"
#include "ops/families.h"
#include "ops/indices.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/tensor/attributes.h"
#include "ops/tensor/index_paths.h"
#include "ops/tensor/take.h"

namespace loadstone {
namespace {

class Gather final : public OperatorWith<GatherAttributes> {
 public:
  explicit Gather(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    const Tensor& data = plan.input(0);
    require_whole_bytes(data);
    plan.set_output(
        0, data.type(),
        taken_shape(data.shape(), normalize_axis(attributes_.axis, data.rank()), plan.input(1, kIndexTypes).shape()));
  }

  void run(Context& context) const override {
    take(context.threads(), context.input(0), normalize_axis(attributes_.axis, context.input(0).rank()),
         context.input(1), context.output(0));
  }
};

class GatherElements final : public OperatorWith<GatherAttributes> {
 public:
  explicit GatherElements(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    require_whole_bytes(plan.input(0));
    check_element_indices(plan.input(0), plan.input(1, kIndexTypes), attributes_.axis);
    plan.set_output(0, plan.input(0).type(), plan.input(1).shape());
  }

  void run(Context& context) const override {
    CharacterCharge charge;
    if (CharacterCharge::applies_to(context.input(0))) {
      for_each_element_index(context.threads().alone(), context.input(0), context.input(1), attributes_.axis,
                             [&](int64_t, std::span<const int64_t> offsets) {
                               for (const int64_t offset : offsets) charge.add_part(context.input(0), offset, 1);
                             });
    }
    dispatch_by_size(context.input(0).type(), [&]<class T>() {
      const T* data = context.input(0).data<T>();
      T* output = context.output(0).data<T>();
      for_each_element_index(
          context.threads(), context.input(0), context.input(1), attributes_.axis,
          [=](int64_t number, std::span<const int64_t> offsets) { pick_elements(data, offsets, output + number); });
    });
  }
};

class GatherND final : public OperatorWith<GatherAttributes> {
 public:
  explicit GatherND(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    require_whole_bytes(plan.input(0));
    plan.set_output(0, plan.input(0).type(),
                    picked_shape(plan.input(0), plan.input(1, kIndexTypes), attributes_.batch_axes));
    plan.note_rank_depends_on_last_size_of(1);
  }

  void run(Context& context) const override {
    const Tensor& data = context.input(0);
    const int64_t slice = data.shape().product(attributes_.batch_axes + context.input(1).shape().back(), data.rank());
    CharacterCharge charge;
    if (CharacterCharge::applies_to(data)) {
      for_each_index_tuple(context.threads().alone(), data, context.input(1), attributes_.batch_axes,
                           [&](int64_t, int64_t offset) { charge.add_part(data, offset, slice); });
    }
    dispatch_by_size(data.type(), [&]<class T>() {
      for_each_index_tuple(context.threads(), data, context.input(1), attributes_.batch_axes,
                           [&](int64_t tuple, int64_t offset) {
                             std::copy_n(data.data<T>() + offset, slice, context.output(0).data<T>() + tuple * slice);
                           });
    });
  }
};

class ReverseSequence final : public Operator {
 public:
  explicit ReverseSequence(const Node& node) : time_axis_(node.attributes.bounded("time_axis", 0, 0, 1)) {
    if (node.attributes.integer("batch_axis", 1) != 1 - time_axis_) {
      fail_graph("one of batch_axis and time_axis must be 0, and the other 1.");
    }
  }

  void prepare(Planning& plan) const override {
    require_whole_bytes(plan.input(0));
    require_rank_at_least(plan.input(0), "the input", 2);
    require_shape(plan.input(1, kIndexTypes), "sequence_lens", {plan.input(0).shape()[1 - time_axis_]});
    plan.set_output_like(0, plan.input(0));
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    const int64_t steps = input.shape()[time_axis_];
    const Shape strides = strides_of(input.shape());
    for (int64_t item = 0; item < context.input(1).size(); ++item) {
      const int64_t length = index_at(context.input(1), item);
      if (length < 0 || length > steps)
        fail_argument("sequence_lens holds {}, but the input has {} steps.", length, steps);
      const auto offset = [&](int64_t step) { return item * strides[1 - time_axis_] + step * strides[time_axis_]; };
      dispatch_by_size(input.type(), [&]<class T>() {
        for (int64_t step = 0; step < steps; ++step) {
          std::copy_n(input.data<T>() + offset(step < length ? length - 1 - step : step), strides[1],
                      context.output(0).data<T>() + offset(step));
        }
      });
    }
  }

 private:
  int64_t time_axis_;
};

}  // namespace

void register_gather(Registry& registry) {
  registry.add<Gather>("Gather").inputs(2).keeps_type().attributes({"axis"});
  registry.add<GatherElements>("GatherElements").since(11).inputs(2).keeps_type().attributes({"axis"});
  registry.add<GatherND>("GatherND").since(11).inputs(2).keeps_type().attributes({"batch_dims"});
  registry.add<ReverseSequence>("ReverseSequence")
      .since(10)
      .inputs(2)
      .keeps_type()
      .attributes({"batch_axis", "time_axis"});
}

}  // namespace loadstone
