#include <array>
#include <cmath>

#include "kernels/dispatch.h"
#include "kernels/plain.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

class LayerNormalization final : public Operator {
 public:
  explicit LayerNormalization(const Node& node)
      : axis_(node.attributes.integer("axis", -1)),
        epsilon_(node.attributes.real("epsilon", 1e-5F)),
        statistics_type_(node.attributes.has("stash_type") ? node.attributes.element_type("stash_type")
                                                           : ElementType::Float32) {
    if (!kFloats.has(statistics_type_))
      fail_graph("stash_type is {}, but must be a floating-point type.", statistics_type_);
  }

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0, kFloats);
    const int64_t axis = normalize_axis(axis_, input.rank());
    // The nodes that the optimizer fuses into this one would stretch a last axis of size 1 to the scale's size.
    Shape shape = input.shape();
    if (axis == input.rank() - 1 && shape.back() == 1 && plan.input(1).rank() == 1) shape.back() = plan.input(1).size();
    require_broadcasts_to(plan.input_like_first(1), "the scale", shape);
    if (plan.has_input(2)) require_broadcasts_to(plan.input_like_first(2), "the bias", shape);
    plan.set_output(0, input.type(), shape);
    plan.may_overwrite(0);
    const Shape statistics = joined(input.shape().slice(0, axis), Shape::filled(input.rank() - axis, 1));
    plan.set_output(1, statistics_type_, statistics);
    plan.set_output(2, statistics_type_, statistics);
  }

  void run(Context& context) const override {
    const bool stretched = context.input(0).shape() != context.output(0).shape();
    const Tensor& input = stretched ? context.output(0) : context.input(0);
    if (stretched) copy_broadcast(context.threads(), context.input(0), context.output(0));
    const int64_t axis = normalize_axis(axis_, input.rank());
    const int64_t count = input.shape().product(axis, input.rank());
    const Rows scale = rows_of(context, 1, axis);
    const Rows bias = context.has_input(2) ? rows_of(context, 2, axis) : Rows{};
    dispatch_float(input.type(), [&]<class T>() {
      auto normalize = kernels::plain_layer_norm<T>;
      if constexpr (std::is_same_v<T, float>) normalize = kernels::table().layer_norm;
      context.threads().for_ranges(input.shape().product(0, axis), 2 * count, [&](int64_t first, int64_t last) {
        for (int64_t row = first; row < last; ++row) {
          std::array<float, 2> statistics{};
          normalize(input.data<T>() + row * count, scale.row<T>(row), bias.row<T>(row), epsilon_,
                    context.output(0).data<T>() + row * count, count, statistics.data());
          for (const int output : {1, 2}) {
            if (!context.has_output(output)) continue;
            dispatch_float(context.output(output).type(),
                           [&]<class U>() { context.output(output).data<U>()[row] = statistics[output - 1]; });
          }
        }
      });
    });
  }

 private:
  struct Rows {
    Tensor tensor;
    int64_t step = 0;

    template <class T>
    const T* row(int64_t index) const {
      return tensor.data<T>() + index * step;
    }
  };

  // A scale or bias that is not exactly one row is broadcast to the whole input first.
  static Rows rows_of(const Context& context, int index, int64_t axis) {
    const Tensor& given = context.input(index);
    const Shape& shape = context.output(0).shape();
    const int64_t count = shape.product(axis, shape.rank());
    const int64_t row_axis = std::max<int64_t>(given.rank() - (shape.rank() - axis), 0);
    if (given.size() == count && given.shape().product(0, row_axis) == 1) return {given, 0};
    Rows whole = {Tensor(given.type(), shape), count};
    copy_broadcast(context.threads(), given, whole.tensor);
    return whole;
  }

  int64_t axis_;
  float epsilon_;
  ElementType statistics_type_;
};

// With constant statistics, the optimizer turns this into a multiplication and an addition.
class BatchNormalization final : public Operator {
 public:
  explicit BatchNormalization(const Node& node)
      : epsilon_(node.attributes.real("epsilon", 1e-5F)),
        momentum_(node.attributes.real("momentum", 0.9F)),
        per_channel_(node.attributes.flag("spatial", true)),
        training_(node.attributes.flag("training_mode", false)) {
    if (!training_ && node.outputs.size() > 1)
      fail_graph("it has {} outputs, but outside training mode only one.", node.outputs.size());
  }

  // Before opset 14, asking for the statistics is what selected training mode.
  static void upgrade(Graph& /*graph*/, Node& node) {
    node.attributes.erase("is_test");
    if (node.opset < 14 && node.outputs.size() > 1) node.attributes.set("training_mode", int64_t{1});
  }

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0, kFloats);
    require_rank_at_least(input, "the input", 1);
    const Shape features = features_of(input);
    for (int i = 1; i <= 4; ++i)
      require_shape(plan.input(i, kFloats), "each of scale, bias, mean and variance", features);
    plan.set_output_like(0, input);
    for (int i = 1; i <= 4; ++i) plan.set_output_like(i, plan.input(3));
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    const int64_t features = context.input(1).size();
    const int64_t batch = input.shape()[0];
    const int64_t inner = batch > 0 ? input.size() / batch / features : 0;
    dispatch_float(input.type(), [&]<class T>() {
      context.threads().for_ranges(features, batch * inner, [&](int64_t first, int64_t last) {
        for (int64_t feature = first; feature < last; ++feature) {
          const auto for_each_element = [&](const auto& visit) {
            for (int64_t start = feature * inner; start < input.size(); start += features * inner) {
              for (int64_t i = start; i < start + inner; ++i) visit(i, input.data<T>()[i]);
            }
          };
          double mean = read(context.input(3), feature);
          double variance = read(context.input(4), feature);
          if (training_) {
            const auto count = static_cast<double>(batch * inner);
            mean = variance = 0;
            for_each_element([&](int64_t, T x) { mean += x / count; });
            for_each_element([&](int64_t, T x) { variance += (x - mean) * (x - mean) / count; });
            write_statistics(context, feature, mean, variance);
          }
          const double scale = read(context.input(1), feature) / std::sqrt(variance + epsilon_);
          const double bias = read(context.input(2), feature);
          T* output = context.output(0).data<T>();
          for_each_element([&](int64_t i, T x) { output[i] = static_cast<T>((x - mean) * scale + bias); });
        }
      });
    });
  }

 private:
  Shape features_of(const Tensor& input) const {
    if (input.rank() == 1) return {1};
    return input.shape().slice(1, per_channel_ ? 2 : input.rank());
  }

  static double read(const Tensor& tensor, int64_t index) {
    return tensor.type() == ElementType::Float32 ? tensor.data<float>()[index] : tensor.data<double>()[index];
  }

  // The running mean and variance, and before opset 14 those of this batch too.
  void write_statistics(const Context& context, int64_t feature, double mean, double variance) const {
    const auto running = [&](int input, double current) {
      return read(context.input(input), feature) * momentum_ + current * (1 - momentum_);
    };
    const std::array<double, 4> values = {running(3, mean), running(4, variance), mean, variance};
    for (int i = 1; i <= 4; ++i) {
      if (!context.has_output(i)) continue;
      dispatch_float(context.output(i).type(),
                     [&]<class T>() { context.output(i).data<T>()[feature] = static_cast<T>(values[i - 1]); });
    }
  }

  double epsilon_;
  double momentum_;
  bool per_channel_;
  bool training_;
};

}  // namespace

void register_normalization(Registry& registry) {
  // Published models use LayerNormalization below its official opset, 17.
  registry.add<LayerNormalization>("LayerNormalization").inputs(2, 3).outputs(1, 3).widens(kHalves);
  registry.add<BatchNormalization>("BatchNormalization")
      .inputs(5)
      .outputs(1, 5)
      .widens(kHalves)
      .upgrade(BatchNormalization::upgrade);
}

}  // namespace loadstone
