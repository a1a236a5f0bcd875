// Norms over the last axes: LayerNormalization, RMSNormalization, and ONNX Runtime's fused forms of them.
#include <array>

#include "kernels/dispatch.h"
#include "kernels/plain.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/nn/attributes.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

// Unless it is centred, it subtracts no mean and has no output for one, and its result has the scale's type. The
// optimizer's AddNorm first adds a fourth input, and gives that sum as a fourth output.
class LayerNormalization final : public OperatorWith<LayerNormAttributes> {
 public:
  explicit LayerNormalization(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0, kFloats);
    const Tensor& scale = attributes_.is_centred ? plan.input_like_first(1) : plan.input(1, kFloats);
    if (computes_in_float32(input.type()) != computes_in_float32(scale.type())) plan.input_like_first(1);
    Shape shape =
        plan.has_input(kAddend) ? broadcast(input.shape(), plan.input_like_first(kAddend).shape()) : input.shape();
    plan.set_output(kAddend, input.type(), shape);
    const int64_t axis = normalize_axis(attributes_.axis, shape.rank());
    const Shape statistics = joined(shape.slice(0, axis), Shape::filled(shape.rank() - axis, 1));
    // The nodes that the optimizer fuses into this one would stretch a last axis of size 1 to the scale's size.
    if (axis == shape.rank() - 1 && shape.back() == 1 && scale.rank() == 1) shape.back() = scale.size();
    require_broadcasts_to(scale, "the scale", shape);
    if (plan.has_input(2)) require_broadcasts_to(plan.input_like_first(2), "the bias", shape);
    plan.set_output(0, scale.type(), shape);
    plan.may_overwrite(0);
    plan.set_output(1, attributes_.statistics_type, statistics);
    plan.set_output(2, attributes_.statistics_type, statistics);
  }

  void run(Context& context) const override {
    const Tensor sum = context.has_input(kAddend) ? sum_of(context) : Tensor();
    const Tensor& given = context.has_input(kAddend) ? sum : context.input(0);
    const bool stretched = given.shape() != context.output(0).shape();
    const Tensor& input = stretched ? context.output(0) : given;
    if (stretched) copy_broadcast(context.threads(), given, context.output(0));
    const int64_t axis = normalize_axis(attributes_.axis, input.rank());
    const int64_t count = input.shape().product(axis, input.rank());
    const Rows scale = rows_of(context, 1, axis);
    const Rows bias = context.has_input(2) ? rows_of(context, 2, axis) : Rows{};
    dispatch_float(input.type(), [&]<class T>() {
      auto normalize = kernels::plain_layer_norm<T>;
      if constexpr (std::is_same_v<T, float>) normalize = kernels::table().layer_norm;
      context.threads().for_ranges(input.shape().product(0, axis), 2 * count, [&](int64_t first, int64_t last) {
        for (int64_t row = first; row < last; ++row) {
          std::array<float, 2> statistics{};
          normalize(input.data<T>() + row * count, scale.row<T>(row), bias.row<T>(row), attributes_.epsilon,
                    attributes_.is_centred, context.output(0).data<T>() + row * count, count, statistics.data());
          for (const int output : {1, 2}) {
            if (!context.has_output(output)) continue;
            dispatch_float(context.output(output).type(), [&]<class U>() {
              context.output(output).data<U>()[row] = statistics[attributes_.is_centred ? output - 1 : 1];
            });
          }
        }
      });
    });
  }

 private:
  static constexpr int kAddend = LayerNormAttributes::kAddend;

  // Only a GPU's known case comes here.
  static Tensor sum_of(Context& context) {
    Tensor sum(ElementType::Float32, broadcast(context.input(0).shape(), context.input(kAddend).shape()));
    Tensor addend(ElementType::Float32, sum.shape());
    copy_broadcast(context.threads(), context.input(0), sum);
    copy_broadcast(context.threads(), context.input(kAddend), addend);
    for (int64_t i = 0; i < sum.size(); ++i) sum.data<float>()[i] += addend.data<float>()[i];
    if (context.has_output(kAddend)) copy_broadcast(context.threads(), sum, context.output(kAddend));
    return sum;
  }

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
};

Attributes epsilon_of_fused_norm(const Expansion& e) { return {{"epsilon", e.attributes().real("epsilon", 1e-12F)}}; }

// The bias is added first, so that the product before it can take both it and the residual.
void expand_skip_norm(Expansion& e) {
  const bool centred = e.node().op_type == "SkipLayerNormalization";
  Variable* sum = e("Add", {e.plus(e.input(0), e.input(centred ? 4 : 3)), e.input(1)});
  e.give(centred ? e("LayerNormalization", {sum, e.input(2), e.input(3)}, epsilon_of_fused_norm(e))
                 : e("RMSNormalization", {sum, e.input(2)}, epsilon_of_fused_norm(e)));
  e.give(3, sum);
}

// In the quantized form, the five weights are bytes, and their scales and then zero points follow the mask.
void expand_embedding_norm(Expansion& e) {
  enum Input { kIds, kSegments, kWords, kPositionTable, kSegmentTable, kScale, kBias, kMask, kPositions };
  const bool is_quantized = e.node().op_type == "QEmbedLayerNormalization";
  const auto weight = [&](size_t input, Variable* rows = nullptr) {
    Variable* value = rows != nullptr ? e("Gather", {e.input(input), rows}) : e.input(input);
    return is_quantized ? e("DequantizeLinear", {value, e.input(input + 6), e.input(input + 11)}) : value;
  };
  if ((e.input(kSegments) == nullptr) != (e.input(kSegmentTable) == nullptr))
    fail_graph("it needs both segment_ids and segment_embedding, or neither.");
  Variable* shape = e("Shape", {e.input(kIds)});
  Variable* positions = is_quantized ? nullptr : e.input(kPositions);
  if (positions == nullptr) positions = e("Range", {e.integer(0), e("Gather", {shape, e.integer(1)}), e.integer(1)});
  Variable* sum = e("Add", {weight(kWords, e.input(kIds)), weight(kPositionTable, positions)});
  if (e.input(kSegments) != nullptr) sum = e("Add", {sum, weight(kSegmentTable, e.input(kSegments))});
  e.give(e("LayerNormalization", {sum, weight(kScale), weight(kBias)}, epsilon_of_fused_norm(e)));
  e.give(2, sum);
  if (!e.wants(1)) return;
  Variable* zero = e.constant(Tensor::of<int32_t>({}, {0}));
  Variable* mask = e.input(kMask) != nullptr ? e.input(kMask) : e("Expand", {zero, shape});
  e.give(1, e("ReduceSum", {e.cast(e("Equal", {mask, e.like(1, mask)}), ElementType::Int32), e.integers({1})},
              {{"keepdims", 0}}));
}

}  // namespace

void register_layer_norm(Registry& registry) {
  // Published models use LayerNormalization below its official opset, 17.
  registry.add<LayerNormalization>("LayerNormalization")
      .inputs(2, 3)
      .outputs(1, 3)
      .keeps_type()
      .widens(kHalves)
      .attributes({"axis", "epsilon", "stash_type"})
      .other_attributes(OtherAttributes::Dropped);
  registry.add<LayerNormalization>("RMSNormalization")
      .since(23)
      .inputs(2)
      .keeps_type(1)
      .widens(kHalves)
      .attributes({"axis", "epsilon", "stash_type"});
  registry.add<LayerNormalization>("SimplifiedLayerNormalization")
      .inputs(2)
      .outputs(1, 2)
      .keeps_type(1)
      .widens(kHalves)
      .attributes({"axis", "epsilon", "stash_type"})
      .other_attributes(OtherAttributes::Dropped);
  registry.add<LayerNormalization>("loadstone.AddNorm").inputs(4).outputs(1, 4);
  registry.expand("com.microsoft.SkipLayerNormalization", expand_skip_norm)
      .inputs(3, 5)
      .outputs(1, 4)
      .attributes({"epsilon"});
  registry.expand("com.microsoft.SkipSimplifiedLayerNormalization", expand_skip_norm)
      .inputs(3, 4)
      .outputs(1, 4)
      .attributes({"epsilon"});
  registry.expand("com.microsoft.EmbedLayerNormalization", expand_embedding_norm)
      .inputs(7, 9)
      .optional_inputs({1, 4})
      .outputs(1, 3)
      .attributes({"epsilon", "mask_index_type"});
  registry.expand("com.microsoft.QEmbedLayerNormalization", expand_embedding_norm)
      .inputs(18)
      .optional_inputs({1, 4, 7, 10, 15})
      .outputs(2)
      .attributes({"epsilon"});
}

}  // namespace loadstone
