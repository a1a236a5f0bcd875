// ONNX Runtime's SparseAttention, of Phi-3-small: GroupQueryAttention in which a head sees only some blocks of keys.
#include <cmath>

#include "ops/attention/heads.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// The bias that hides the other blocks. Each layout lists the columns of each row of blocks, and heads take them in
// turn.
class BlockMask final : public Operator {
 public:
  explicit BlockMask(const Node& node)
      : heads_(node.attributes.bounded("num_heads", std::nullopt, 1)),
        block_(node.attributes.bounded("sparse_block_size", std::nullopt, 1)) {}

  void prepare(Planning& plan) const override {
    constexpr TypeSet kInt32 = {ElementType::Int32};
    require_rank(plan.input(0, kHalves | kFloat32), "the query", 3);
    require_rank(plan.input(kRowStarts, kInt32), "block_row_indices", 2);
    require_rank(plan.input(kColumns, kInt32), "block_col_indices", 2);
    const int64_t layouts = plan.input(kRowStarts).shape()[0];
    if (layouts == 0 || heads_ % layouts != 0) fail_argument("{} layouts do not fit {} heads.", layouts, heads_);
    require_shape(plan.input(kColumns), "block_col_indices", {layouts, plan.input(kColumns).shape()[1]});
    const Shape& query = plan.input(0).shape();
    require_shape(plan.input(kLengths, kInt32), "key_total_sequence_lengths", {query[0]});
    const int64_t total = plan.integer(kTotal, "total_sequence_length");
    if (total < query[1] || ceil_div(total, block_) >= plan.input(kRowStarts).shape()[1])
      fail_argument("total_sequence_length is {}, which does not fit the query {} and block_row_indices {}.", total,
                    plan.input(0), plan.input(kRowStarts));
    plan.set_output(0, plan.input(0).type(), {query[0], heads_, query[1], total});
  }

  void run(Context& context) const override {
    const Shape& shape = context.output(0).shape();
    const Shape& starts = context.input(kRowStarts).shape();
    const int64_t listed = context.input(kColumns).shape()[1];
    context.threads().for_ranges(shape.product(0, 3), shape[3], [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        const int64_t length = context.input(kLengths).data<int32_t>()[line / shape[2] / heads_];
        const int64_t position = std::clamp<int64_t>(length - shape[2], 0, shape[3] - shape[2]) + line % shape[2];
        const int64_t layout = line / shape[2] % starts[0];
        const int32_t* row = context.input(kRowStarts).data<int32_t>() + layout * starts[1] + position / block_;
        if (row[0] < 0 || row[1] > listed) fail_argument("block_row_indices points outside block_col_indices.");
        float* bias = context.output(0).data<float>() + line * shape[3];
        std::fill_n(bias, shape[3], -INFINITY);
        for (int64_t i = row[0]; i < row[1]; ++i) {
          const int64_t key = context.input(kColumns).data<int32_t>()[layout * listed + i] * block_;
          if (key < 0) fail_argument("block_col_indices has a negative column in a row.");
          std::fill(bias + std::min(key, shape[3]), bias + std::min(key + block_, shape[3]), 0.0F);
        }
      }
    });
  }

 private:
  enum Input { kRowStarts = 1, kColumns, kTotal, kLengths };

  int64_t heads_;
  int64_t block_;
};

void expand_sparse_attention(Expansion& e) {
  enum Input { kRowStarts = 5, kColumns, kTotal, kLengths, kCosines, kSines };
  Variable* bias =
      e("loadstone.BlockMask", {e.input(0), e.input(kRowStarts), e.input(kColumns), e.input(kTotal), e.input(kLengths)},
        e.attributes());
  Variable* last_positions = e("Sub", {e.input(kLengths), e.like(1, e.input(kLengths))});
  e.become("com.microsoft.GroupQueryAttention",
           {e.input(0), e.input(1), e.input(2), e.input(3), e.input(4), last_positions, e.input(kTotal),
            e.input(kCosines), e.input(kSines), nullptr, bias},
           e.attributes({"do_rotary", "kv_num_heads", "num_heads", "rotary_interleaved", "scale"}));
}

}  // namespace

void register_sparse_attention(Registry& registry) {
  registry.add<BlockMask>("loadstone.BlockMask").inputs(5).plans_with({3}).keeps_type().widens(kHalves);
  registry.expand("com.microsoft.SparseAttention", expand_sparse_attention)
      .inputs(9, 11)
      .optional_inputs({1, 2})
      .outputs(3)
      .attributes({"do_rotary", "kv_num_heads", "num_heads", "rotary_interleaved", "scale", "sparse_block_size"});
}

}  // namespace loadstone
