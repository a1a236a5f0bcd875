// The optimizer's softmax(Q x K * scale + mask) x V, with NumPy's broadcasting throughout.
//
// The attributes "order0" to "order2" read Q, K and V through a Transpose, and "output_order" writes through one.
// Each must leave the contiguous axis among the last two, and for Q and the output as the last. Inputs after the mask
// have one element each, and multiply the scale.
#include "kernels/attention.h"

#include "base/arithmetic.h"
#include "kernels/dispatch.h"
#include "ops/attention/attributes.h"
#include "ops/families.h"
#include "ops/nn/empty_operands.h"
#include "ops/nn/product_precision.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

constexpr int kMaskInput = 3;

// A stack of matrices within an operand.
struct MatrixStack {
  Shape shape;
  Shape strides;

  // A mask may have fewer than two axes. The others go in front, as broadcasting has it.
  MatrixStack(const Operand& operand, const Shape& order)
      : shape(operand.tensor.shape()), strides(strides_of(operand)) {
    require_modest_if_empty(shape);
    if (!order.empty()) {
      require_rank(operand.tensor, "a transposed input", order.rank());
      shape = permuted(shape, order);
      strides = permuted(strides, order);
    }
    const Shape missing = Shape::filled(std::max<int64_t>(2 - shape.rank(), 0), 1);
    shape = joined(missing, shape);
    strides = joined(missing, strides);
  }

  int64_t rows() const { return shape[shape.rank() - 2]; }
  int64_t columns() const { return shape.back(); }
  int64_t row_step() const { return strides[shape.rank() - 2]; }
  Shape batch() const { return shape.slice(0, shape.rank() - 2); }
  Shape batch_steps(int64_t rank) const { return broadcast_strides(batch(), strides, rank); }

  kernels::MatrixSource source(const float* data) const {
    const bool transposed = strides.back() != 1;
    return {data, rows(), columns(), transposed ? strides.back() : row_step(), transposed};
  }
};

class FusedAttention final : public OperatorWith<FusedAttentionAttributes> {
 public:
  explicit FusedAttention(const Node& node) : OperatorWith(node), precision_(product_precision_of(node)) {}

  void prepare(Planning& plan) const override {
    for (int i = 0; i < plan.input_count(); ++i) {
      if (plan.has_input(i)) plan.input(i, kFloat32);
      if (i > kMaskInput) require_one_element(plan.input(i), "a scale");
    }
    const Stacks stacks = stacks_of(plan);
    Shape shape = joined(stacks.batch, {stacks.queries.rows(), stacks.values.columns()});
    if (!attributes_.output_order.empty() && attributes_.output_order.rank() != shape.rank()) {
      fail_argument("a result of shape {} cannot be transposed by {}.", shape, attributes_.output_order);
    }
    plan.set_output(0, ElementType::Float32,
                    attributes_.output_order.empty() ? shape : permuted(shape, attributes_.output_order));
    plan.set_scratch<float>(checked_multiply(plan.thread_count(), scratch_size(stacks)));
  }

  void run(Context& context) const override {
    const Stacks stacks = stacks_of(context);
    const MatrixStack output(context.output_operand(0), inverse_permutation(attributes_.output_order));
    const int64_t heads = stacks.batch.element_count();
    const int64_t queries = stacks.queries.rows();
    const int64_t keys = stacks.values.rows();
    const int64_t work = stacks.keys.columns() * (stacks.keys.rows() + stacks.values.columns());
    float scale = attributes_.scale;
    for (int i = kMaskInput + 1; i < context.input_count(); ++i) scale *= *context.input(i).data<float>();
    kernels::share_heads(
        context.threads(), heads, queries, work, [&](int64_t number, int64_t first, int64_t end, int thread) {
          const auto start = [&](const MatrixStack& stack) {
            return offset_of(number, stacks.batch, stack.batch_steps(stacks.batch.rank()));
          };
          const kernels::AttentionHead head = {
              .queries = context.input(0).data<float>() + start(stacks.queries) + first * stacks.queries.row_step(),
              .query_count = end - first,
              .query_stride = stacks.queries.row_step(),
              .keys = stacks.keys.source(context.input(1).data<float>() + start(stacks.keys)),
              .values = stacks.values.source(context.input(2).data<float>() + start(stacks.values)),
              .output = context.output(0).data<float>() + start(output) + first * output.row_step(),
              .output_stride = output.row_step(),
              .scale = scale,
              .may_use_bfloat16 = precision_ == ProductPrecision::Bfloat16Requested};
          const float* masks = stacks.mask ? context.input(kMaskInput).data<float>() + start(*stacks.mask) : nullptr;
          const int64_t mask_step = stacks.mask && stacks.mask->rows() != 1 ? stacks.mask->row_step() : 0;
          const bool repeats_mask = stacks.mask && stacks.mask->columns() != keys;
          const kernels::KernelTable& table = kernels::table();
          const auto weigh = [&](int64_t query, float* row, float factor) {
            context.threads().throw_if_cancelled();
            const float* mask = masks + (first + query) * mask_step;
            if (!repeats_mask) return table.exponentials(row, factor, mask, row, keys);
            for (int64_t i = 0; i < keys; ++i) row[i] = row[i] * factor + *mask;
            return table.exponentials(row, 1, nullptr, row, keys);
          };
          // The nodes that this stands for multiply every value, whatever the mask.
          kernels::attend(table, head, context.scratch<float>() + thread * scratch_size(stacks), weigh,
                          [](int64_t, int64_t) { return true; });
        });
  }

 private:
  struct Stacks {
    MatrixStack queries;
    MatrixStack keys;
    MatrixStack values;
    std::optional<MatrixStack> mask;
    Shape batch;
  };

  Stacks stacks_of(const Operands& operands) const {
    Stacks stacks = {{operands.input_operand(0), attributes_.input_orders[0]},
                     {operands.input_operand(1), attributes_.input_orders[1]},
                     {operands.input_operand(2), attributes_.input_orders[2]}};
    Shape scores =
        joined(broadcast(stacks.queries.batch(), stacks.keys.batch()), {stacks.queries.rows(), stacks.keys.columns()});
    if (operands.has_input(kMaskInput)) {
      scores = broadcast(scores, stacks.mask.emplace(operands.input_operand(kMaskInput), Shape{}).shape);
    }
    if (stacks.queries.columns() != stacks.keys.rows() || scores.back() != stacks.values.rows()) {
      fail_argument("queries of {}, keys of {} and values of {} cannot be multiplied: their inner sizes differ.",
                    stacks.queries.shape, stacks.keys.shape, stacks.values.shape);
    }
    // Where the mask is what broadcasts one query to many, that one is read again and again.
    const int64_t query_axis = stacks.queries.shape.rank() - 2;
    if (stacks.queries.rows() == 1) stacks.queries.strides[query_axis] = 0;
    stacks.queries.shape[query_axis] = scores[scores.rank() - 2];
    stacks.batch = broadcast(scores.slice(0, scores.rank() - 2), stacks.values.batch());
    return stacks;
  }

  static int64_t scratch_size(const Stacks& stacks) {
    return kernels::attention_scratch_size(kernels::table(), stacks.keys.rows(), stacks.values.rows(),
                                           stacks.values.columns());
  }

  ProductPrecision precision_;
};

}  // namespace

void register_fused_attention(Registry& registry) {
  registry.add<FusedAttention>("loadstone.Attention").inputs(3, CountRange::kMany).optional_inputs({kMaskInput});
}

}  // namespace loadstone
