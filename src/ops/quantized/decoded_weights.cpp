// Products with 4-bit weights in formats that the kernels do not read. The weights are decoded for each run.
#include <cstring>

#include "base/arithmetic.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/quantized/nibble_levels.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// Gives [N][K]. Blocks run on from row to row, and a byte's high half comes first.
class DecodeBnb4 final : public Operator {
 public:
  explicit DecodeBnb4(const Node& node)
      : shape_{node.attributes.bounded("N", std::nullopt, 1), node.attributes.bounded("K", std::nullopt, 1)},
        block_size_(node.attributes.bounded("block_size", std::nullopt, 16)),
        levels_(kNibbleLevels[node.attributes.bounded("quant_type", std::nullopt, 0, 1)]) {}

  void prepare(Planning& plan) const override {
    const int64_t count = shape_.element_count();
    if (plan.input(0, {ElementType::Uint8}).size() != ceil_div<int64_t>(count, 2))
      require_shape(plan.input(0), "B", {ceil_div<int64_t>(count, 2)});
    if (plan.input(1, kHalves | kFloat32).size() != ceil_div(count, block_size_))
      require_shape(plan.input(1), "absmax", {ceil_div(count, block_size_)});
    plan.set_output(0, plan.input(1).type(), shape_);
  }

  void run(Context& context) const override {
    const auto* codes = context.input(0).data<uint8_t>();
    auto* weights = context.output(0).data<float>();
    context.threads().for_ranges(context.input(1).size(), 4 * block_size_, [&](int64_t first, int64_t last) {
      for (int64_t block = first; block < last; ++block) {
        const float scale = context.input(1).data<float>()[block];
        for (int64_t i = block * block_size_, end = std::min(i + block_size_, context.output(0).size()); i < end; ++i)
          weights[i] = levels_[codes[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15] * scale;
      }
    });
  }

 private:
  Shape shape_;
  int64_t block_size_;
  std::array<float, 16> levels_;
};

// Gives [N][K], for a shape of [K][N]. A block has a float32 scale, perhaps a zero point, and 16 bytes, whose low
// halves come first.
class DecodeQ4 final : public Operator {
 public:
  explicit DecodeQ4(const Node& node) : block_bytes_(node.attributes.flag("blk_quant_type", true) ? 21 : 20) {}

  void prepare(Planning& plan) const override {
    const Shape shape = plan.integers(1);
    if (shape.rank() != 2 || std::min(shape[0], shape[1]) < 0)
      fail_argument("B_shape is {}, but must be two sizes.", shape);
    require_shape(plan.input(0, {ElementType::Uint8}), "B",
                  {Shape{shape[1], ceil_div(shape[0], kBlock), block_bytes_}.element_count()});
    plan.set_output(0, ElementType::Float32, {shape[1], shape[0]});
  }

  void run(Context& context) const override {
    const int64_t depth = context.output(0).shape()[1];
    context.threads().for_ranges(context.output(0).shape()[0], 8 * depth, [&](int64_t first, int64_t last) {
      for (int64_t column = first; column < last; ++column) {
        for (int64_t k = 0; k < depth; ++k) {
          const uint8_t* block =
              context.input(0).data<uint8_t>() + (column * ceil_div(depth, kBlock) + k / kBlock) * block_bytes_;
          float scale = 0;
          std::memcpy(&scale, block, sizeof scale);
          const int code = block[block_bytes_ - 16 + k % 16] >> (k % kBlock / 16 * 4) & 15;
          context.output(0).data<float>()[column * depth + k] =
              static_cast<float>(code - (block_bytes_ > 20 ? block[4] : 8)) * scale;
        }
      }
    });
  }

 private:
  static constexpr int64_t kBlock = 32;

  int64_t block_bytes_;
};

void expand_decoded_product(Expansion& e) {
  Variable* weights = e(e.node().op_type == "MatMulBnb4" ? "loadstone.DecodeBnb4" : "loadstone.DecodeQ4",
                        {e.input(1), e.input(2)}, e.attributes());
  const int64_t is_transposed = e.attributes().integer("transB", 1);
  Variable* rows = e("Gemm", {e("Flatten", {e.input(0)}, {{"axis", -1}}), weights}, {{"transB", is_transposed}});
  e.give(e.reshape(rows, {e.sizes_of(e.input(0), 0, -1), e.sizes_of(rows, 1)}));
}

}  // namespace

void register_decoded_weights(Registry& registry) {
  registry.add<DecodeBnb4>("loadstone.DecodeBnb4").inputs(2).keeps_type(1).widens(kHalves);
  registry.add<DecodeQ4>("loadstone.DecodeQ4").inputs(2).plans_with({1});
  registry.expand("com.microsoft.MatMulBnb4", expand_decoded_product)
      .inputs(3)
      .attributes({"K", "N", "block_size", "quant_type", "training_mode", "transB"});
  registry.expand("com.microsoft.MatMulFpQ4", expand_decoded_product).inputs(3).attributes({"blk_quant_type"});
}

}  // namespace loadstone
