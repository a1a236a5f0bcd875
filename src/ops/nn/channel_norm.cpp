// Norms by channel, and those over axes that an attribute names.
#include <array>
#include <cmath>

#include "kernels/dispatch.h"
#include "kernels/plain.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/nn/attributes.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// With constant statistics, the optimizer turns this into a multiplication and an addition.
class BatchNormalization final : public OperatorWith<BatchNormAttributes> {
 public:
  explicit BatchNormalization(const Node& node) : OperatorWith(node) {
    if (!attributes_.is_training && node.outputs.size() > 1)
      fail_graph("it has {} outputs, but outside training mode only one.", node.outputs.size());
  }

  // Before opset 14, asking for the statistics is what selected training mode, unless "is_test" said otherwise.
  static void upgrade(Graph& /*graph*/, Node& node) {
    const auto is_unread = [](const Variable* output) { return output == nullptr || !output->is_used(); };
    if (node.attributes.flag("is_test", false)) {
      if (!std::all_of(node.outputs.begin() + 1, node.outputs.end(), is_unread))
        fail_graph("its statistics are read, but is_test is set.");
      node.outputs.resize(1);
    }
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
          if (attributes_.is_training) {
            const auto count = static_cast<double>(batch * inner);
            mean = variance = 0;
            for_each_element([&](int64_t, T x) { mean += x / count; });
            for_each_element([&](int64_t, T x) { variance += (x - mean) * (x - mean) / count; });
            write_statistics(context, feature, mean, variance);
          }
          const double scale = read(context.input(1), feature) / std::sqrt(variance + attributes_.epsilon);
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
    return input.shape().slice(1, attributes_.is_per_channel ? 2 : input.rank());
  }

  static double read(const Tensor& tensor, int64_t index) {
    return tensor.type() == ElementType::Float32 ? tensor.data<float>()[index] : tensor.data<double>()[index];
  }

  // The running mean and variance, and before opset 14 those of this batch too.
  void write_statistics(const Context& context, int64_t feature, double mean, double variance) const {
    const auto running = [&](int input, double current) {
      return read(context.input(input), feature) * attributes_.momentum + current * (1 - attributes_.momentum);
    };
    const std::array<double, 4> values = {running(3, mean), running(4, variance), mean, variance};
    for (int i = 1; i <= 4; ++i) {
      if (!context.has_output(i)) continue;
      dispatch_float(context.output(i).type(),
                     [&]<class T>() { context.output(i).data<T>()[feature] = static_cast<T>(values[i - 1]); });
    }
  }
};

// GroupNormalization, and InstanceNormalization, which has a group for each channel. In opset 18, the scale and bias
// had one value for each group.
class GroupNormalization final : public OperatorWith<GroupNormAttributes> {
 public:
  explicit GroupNormalization(const Node& node)
      : OperatorWith(node), scales_groups_(attributes_.groups != 0 && node.opset < 21) {}

  void prepare(Planning& plan) const override {
    require_rank_at_least(plan.input(0, kFloats), "the input", 2);
    const int64_t channels = plan.input(0).shape()[1];
    if (attributes_.groups != 0 && channels % attributes_.groups != 0)
      fail_argument("{} channels do not divide into {} groups.", channels, attributes_.groups);
    const bool by_group = scales_groups_ && plan.input(1).size() != channels;
    for (const int i : {1, 2})
      require_shape(plan.input_like_first(i), "each of scale and bias", {by_group ? attributes_.groups : channels});
    plan.set_output_like(0, plan.input(0));
    plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    const int64_t groups = attributes_.groups != 0 ? attributes_.groups : input.shape()[1];
    const int64_t count = input.size() / input.shape()[0] / groups;
    const int64_t scales = context.input(1).size() / groups;
    const int64_t per_scale = count / scales;
    dispatch_float(input.type(), [&]<class T>() {
      auto normalize = kernels::plain_layer_norm<T>;
      if constexpr (std::is_same_v<T, float>) normalize = kernels::table().layer_norm;
      context.threads().for_ranges(input.shape()[0] * groups, 3 * count, [&](int64_t first, int64_t last) {
        for (int64_t row = first; row < last; ++row) {
          T* y = context.output(0).data<T>() + row * count;
          std::array<float, 2> statistics{};
          normalize(input.data<T>() + row * count, nullptr, nullptr, attributes_.epsilon, true, y, count,
                    statistics.data());
          for (int64_t c = row % groups * scales, end = c + scales; c < end; ++c, y += per_scale) {
            const T scale = context.input(1).data<T>()[c];
            const T bias = context.input(2).data<T>()[c];
            for (int64_t i = 0; i < per_scale; ++i) y[i] = y[i] * scale + bias;
          }
        }
      });
    });
  }

 private:
  bool scales_groups_;
};

// Divides by a power of the sum of squares over neighbouring channels.
class LocalResponseNorm final : public Operator {
 public:
  explicit LocalResponseNorm(const Node& node)
      : size_(node.attributes.bounded("size", std::nullopt, 1)),
        alpha_(node.attributes.real("alpha", 1e-4F)),
        beta_(node.attributes.real("beta", 0.75F)),
        bias_(node.attributes.real("bias", 1)) {}

  void prepare(Planning& plan) const override {
    require_rank_at_least(plan.input(0, kFloats), "the input", 2);
    plan.set_output_like(0, plan.input(0));
  }

  void run(Context& context) const override {
    const Shape& shape = context.input(0).shape();
    const int64_t pixels = shape.product(2, shape.rank());
    dispatch_float(context.input(0).type(), [&]<class T>() {
      const int64_t cost = pixels * (32 + std::min(size_, shape[1]));
      context.threads().for_ranges(shape[0] * shape[1], cost, [&](int64_t first, int64_t last) {
        for (int64_t plane = first; plane < last; ++plane) {
          const int64_t channel = plane % shape[1];
          const T* x = context.input(0).data<T>() + plane * pixels;
          T* y = context.output(0).data<T>() + plane * pixels;
          std::fill_n(y, pixels, T{0});
          for (int64_t c = -std::min((size_ - 1) / 2, channel); c <= std::min(size_ / 2, shape[1] - 1 - channel); ++c) {
            for (int64_t i = 0; i < pixels; ++i) y[i] += x[c * pixels + i] * x[c * pixels + i];
          }
          for (int64_t i = 0; i < pixels; ++i)
            y[i] = x[i] / std::pow(bias_ + alpha_ / static_cast<T>(size_) * y[i], T{beta_});
        }
      });
    });
  }

 private:
  int64_t size_;
  float alpha_;
  float beta_;
  float bias_;
};

// A norm of 0 gives zeros.
void expand_lp_normalization(Expansion& e) {
  Variable* x = e.widen(e.input(0));
  Variable* norm = e(e.attributes().bounded("p", 2, 1, 2) == 1 ? "ReduceL1" : "ReduceL2",
                     {x, e.integers({e.attributes().integer("axis", -1)})});
  e.give(
      e("CastLike", {e("Div", {x, e("Where", {e("Equal", {norm, e.like(0, x)}), e.like(1, x), norm})}), e.input(0)}));
}

// Before its official opset, 9, it had flags instead of axes.
void expand_mean_variance_normalization(Expansion& e) {
  const Attributes& attributes = e.attributes();
  Variable* axes = e.integers(
      attributes.get_or("axes", attributes.flag("across_channels", false) ? Shape{0, 1, 2, 3} : Shape{0, 2, 3}));
  Variable* x = e.widen(e.input(0));
  x = e("Sub", {x, e("ReduceMean", {x, axes})});
  if (attributes.flag("normalize_variance", true)) {
    Variable* deviation = e("Sqrt", {e("ReduceMean", {e("Mul", {x, x}), axes})});
    x = e("Div", {x, e("Add", {deviation, e.like(attributes.real("epsilon", 1e-9F), x)})});
  }
  e.give(e("CastLike", {x, e.input(0)}));
}

}  // namespace

void register_channel_norm(Registry& registry) {
  registry.add<BatchNormalization>("BatchNormalization")
      .inputs(5)
      .outputs(1, 5)
      .keeps_type()
      .widens(kHalves)
      .upgrade(BatchNormalization::upgrade)
      .attributes({"epsilon", "momentum", "spatial", "training_mode"})
      .attributes_before(7, {"is_test"});
  registry.add<GroupNormalization>("InstanceNormalization")
      .inputs(3)
      .keeps_type()
      .widens(kHalves)
      .attributes({"epsilon"});
  registry.add<GroupNormalization>("GroupNormalization")
      .since(18)
      .inputs(3)
      .keeps_type()
      .widens(kHalves)
      .attributes({"epsilon", "num_groups", "stash_type"});
  registry.add<LocalResponseNorm>("LRN").keeps_type().widens(kHalves).attributes({"alpha", "beta", "bias", "size"});
  registry.expand("LpNormalization", expand_lp_normalization).attributes({"axis", "p"});
  registry.expand("MeanVarianceNormalization", expand_mean_variance_normalization)
      .attributes({"across_channels", "axes", "epsilon", "normalize_variance"});
}

}  // namespace loadstone
