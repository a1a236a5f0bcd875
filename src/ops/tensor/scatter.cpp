// Operators that write elements by index, into a copy of their first input. Where indices repeat, they are applied in
// order, so the last one wins.
#include <unordered_map>

#include "base/copy.h"
#include "ops/add_rows.h"
#include "ops/families.h"
#include "ops/indices.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"
#include "ops/tensor/attributes.h"
#include "ops/tensor/index_paths.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

class Scatter final : public OperatorWith<ScatterAttributes> {
 public:
  explicit Scatter(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    const Tensor& data = attributes_.merge == Merge::None
                             ? plan.input(0)
                             : plan.input(0, attributes_.merge == Merge::Mean ? kNumbers : kNumbers | kBooleans);
    const Tensor& indices = plan.input(1, kIndexTypes);
    require_whole_bytes(data);
    if (!attributes_.by_tuples) check_element_indices(data, indices, attributes_.axis);
    require_shape(plan.input_like_first(2), "the updates",
                  attributes_.by_tuples ? picked_shape(data, indices, 0) : indices.shape());
    plan.set_output_like(0, data);
    if (std::ranges::count(plan.inputs(), plan.inputs()[0]) == 1) plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    const Tensor& data = context.input(0);
    Tensor& output = context.output(0);
    if (attributes_.merge == Merge::None) {
      copy_tensor(data, output);
      return dispatch_by_size(data.type(), [&]<class T>() {
        const T* updates = context.input(2).data<T>();
        T* y = output.data<T>();
        for_each_run(context, [=](int64_t from, int64_t to, int64_t count) {
          count == 1 ? void(y[to] = updates[from]) : void(std::copy_n(updates + from, count, y + to));
        });
      });
    }
    if (data.type() == ElementType::Float32 && needs_no_widening(context)) {
      copy_tensor(data, output);
      return merge(context, context.input(2).data<float>(), output.data<float>());
    }
    // The widest type of its kind, so that a sum is rounded once, and that of a mean does not wrap.
    const ElementType type = kFloats.has(data.type())             ? ElementType::Float64
                             : data.type() == ElementType::Uint64 ? ElementType::Uint64
                                                                  : ElementType::Int64;
    Tensor totals(type, data.shape());
    Tensor updates(type, context.input(2).shape());
    convert_quickly(context.threads(), context.input(2), updates);
    convert_quickly(context.threads(), data, totals);
    dispatch<double, int64_t, uint64_t>(type, [&]<class T>() { merge(context, updates.data<T>(), totals.data<T>()); });
    convert_quickly(context.threads(), totals, output);
  }

 private:
  using Merge = ScatterAttributes::Merge;

  // A float32 sum of up to 1,024 terms is within 1e-4 of their magnitudes.
  bool needs_no_widening(const Context& context) const {
    if (attributes_.merge != Merge::Add) return attributes_.merge == Merge::Max || attributes_.merge == Merge::Min;
    constexpr int64_t kMostTerms = 1024;
    const Shape& indices = context.input(1).shape();
    const int64_t most = attributes_.by_tuples ? indices.product(0, indices.rank() - 1)
                                               : indices[normalize_axis(attributes_.axis, indices.rank())];
    if (most <= kMostTerms) return true;
    // Places that share a counter only make the count too high. The modulus is prime, so that it suits any stride.
    std::array<int64_t, 4093> counts{};
    for_each_run(context, [&](int64_t, int64_t to, int64_t) { ++counts[static_cast<uint64_t>(to) % counts.size()]; });
    return std::ranges::max(counts) <= kMostTerms;
  }

  // Calls visit(offset in the updates, offset in the data, how many lie together in both).
  template <class Visit>
  void for_each_run(const Context& context, const Visit& visit) const {
    const Tensor& data = context.input(0);
    const Threads in_order = context.threads().alone();
    if (!attributes_.by_tuples) {
      return for_each_element_index(in_order, data, context.input(1), attributes_.axis,
                                    [&](int64_t number, std::span<const int64_t> offsets) {
                                      for (const int64_t offset : offsets) visit(number++, offset, 1);
                                    });
    }
    const int64_t slice = data.shape().product(context.input(1).shape().back(), data.rank());
    for_each_index_tuple(in_order, data, context.input(1), 0,
                         [&](int64_t tuple, int64_t offset) { visit(tuple * slice, offset, slice); });
  }

  template <class Visit>
  void for_each_update(const Context& context, const Visit& visit) const {
    for_each_run(context, [&](int64_t from, int64_t to, int64_t count) {
      for (int64_t i = 0; i < count; ++i) visit(from + i, to + i);
    });
  }

  template <class T>
  void merge(const Context& context, const T* updates, T* totals) const {
    if (attributes_.merge == Merge::Mean) return average(context, updates, totals);
    if (attributes_.merge == Merge::Add) {
      return for_each_run(context, [=](int64_t from, int64_t to, int64_t count) {
        count == 1 ? void(totals[to] = wrapping_add(totals[to], updates[from]))
                   : add_rows(updates + from, 0, totals + to, 0, 1, count);
      });
    }
    for_each_update(context, [&](int64_t from, int64_t to) {
      switch (attributes_.merge) {
        case Merge::Max: totals[to] = maximum(totals[to], updates[from]); break;
        case Merge::Min: totals[to] = minimum(totals[to], updates[from]); break;
        default: totals[to] = wrapping_multiply(totals[to], updates[from]);
      }
    });
  }

  // Each term is divided before it is added, so nothing overflows. Integers carry their remainders, and round down.
  template <class T>
  void average(const Context& context, const T* updates, T* totals) const {
    struct Share {
      T terms = 1;
      T quotient = 0;
      T remainder = 0;

      void add(T term) {
        quotient = wrapping_add(quotient, term / terms);
        if constexpr (std::is_integral_v<T>) remainder += term % terms;
      }
    };
    std::unordered_map<int64_t, Share> shares;
    for_each_update(context, [&](int64_t, int64_t to) { ++shares[to].terms; });
    for_each_update(context, [&](int64_t from, int64_t to) { shares[to].add(updates[from]); });
    for (auto& [to, share] : shares) {
      share.add(totals[to]);
      totals[to] = share.quotient;
      if constexpr (std::is_integral_v<T>)
        totals[to] = wrapping_add(totals[to], floor_divide(share.remainder, share.terms));
    }
  }
};

// Writes new steps into a key-value cache.
class TensorScatter final : public Operator {
 public:
  explicit TensorScatter(const Node& node)
      : axis_(node.attributes.integer("axis", -2)),
        circular_(node.attributes.choice<bool>("mode", {"linear", "circular"})) {}

  void prepare(Planning& plan) const override {
    const Tensor& cache = plan.input(0);
    const int64_t axis = normalize_axis(axis_, cache.rank());
    if (axis == 0) fail_argument("the axis is {}, which is the batch axis of {}.", axis_, cache);
    require_rank(plan.input_like_first(1), "the update", cache.rank());
    Shape update = cache.shape();
    update[axis] = std::min(update[axis], plan.input(1).shape()[axis]);
    require_shape(plan.input(1), "the update", update);
    if (plan.has_input(2)) require_shape(plan.input(2, kIndexTypes), "write_indices", {cache.shape()[0]});
    plan.set_output_like(0, cache);
    if (std::ranges::count(plan.inputs(), plan.inputs()[0]) == 1) plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    const Tensor& update = context.input(1);
    Tensor& cache = context.output(0);
    copy_tensor(context.input(0), cache);
    const int64_t axis = normalize_axis(axis_, cache.rank());
    const int64_t capacity = cache.shape()[axis];
    const int64_t steps = update.shape()[axis];
    const Shape from = strides_of(update.shape());
    const Shape to = strides_of(cache.shape());
    for (int64_t item = 0; item < cache.shape()[0]; ++item) {
      context.threads().throw_if_cancelled();
      const int64_t index = context.has_input(2) ? index_at(context.input(2), item) : 0;
      if (index < 0 || (!circular_ && index > capacity - steps)) {
        fail_argument("{} steps cannot be written from index {} into a cache of {}.", steps, index, capacity);
      }
      const auto copy = [&](int64_t first, int64_t position, int64_t count) {
        Shape box = update.shape();
        box[0] = 1;
        box[axis] = count;
        copy_region(context.threads(), box, update, {item * from[0] + first * from[axis], from}, cache,
                    {item * to[0] + position * to[axis], to});
      };
      const int64_t before_end = std::min(steps, capacity - index % capacity);
      copy(0, index % capacity, before_end);
      copy(before_end, 0, steps - before_end);
    }
  }

 private:
  int64_t axis_;
  bool circular_;
};

}  // namespace

void register_scatter(Registry& registry) {
  registry.add<Scatter>("Scatter").since(9).inputs(3).keeps_type().attributes({"axis"});
  registry.add<Scatter>("ScatterElements").since(11).inputs(3).keeps_type().attributes({"axis", "reduction"});
  registry.add<Scatter>("ScatterND").since(11).inputs(3).keeps_type().attributes({"reduction"});
  registry.add<TensorScatter>("TensorScatter")
      .since(24)
      .inputs(2, 3)
      .keeps_type()
      .updates_in_place(0, 0)
      .attributes({"axis", "mode"});
}

}  // namespace loadstone
