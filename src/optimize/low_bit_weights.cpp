// A float product with dequantized weights becomes MatMulNBits, which keeps them small.
#include <bit>

#include "base/arithmetic.h"
#include "base/bit_packing.h"
#include "base/copy.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"
#include "optimize/quantized_values.h"

namespace loadstone::passes {
namespace {

using namespace patterns;

constexpr TypeSet kLowBitTypes =
    kBytes | TypeSet{ElementType::Int4, ElementType::Uint4, ElementType::Int2, ElementType::Uint2};

// A view of `source` as [column][count]. Integers become unsigned codes, packed in rows of `padded` codes.
Tensor by_column(const Tensor& source, const Shape& strides, int64_t columns, int64_t count, int64_t padded) {
  const int bits = bits_of(source.type());
  Tensor elements = source;
  if (source.type() != ElementType::Float32) {
    elements = Tensor(ElementType::Uint8, source.shape());
    unpack_bits(bits, source.data(), elements.data<uint8_t>(), source.size());
    const int flip = kUnsigned.has(source.type()) ? 0 : 1 << (bits - 1);
    for (uint8_t& code : elements.elements<uint8_t>()) code = static_cast<uint8_t>(code ^ flip);
  }
  Tensor rows(elements.type(), {columns, padded});
  fill_with_zeros(rows);
  copy_region(Threads(), {columns, count}, elements, {0, strides}, rows, {0, {padded, 1}});
  if (source.type() == ElementType::Float32) return rows;
  Tensor packed(ElementType::Uint8, {columns, padded * bits / 8});
  pack_bits(bits, rows.data<uint8_t>(), packed.data(), rows.size());
  return packed;
}

bool make_low_bit_product(const Match& match) {
  const Node* dequantizer = dequantizer_of(match["weights"]);
  Constant* codes = dequantizer != nullptr ? dequantizer->constant_input(0) : nullptr;
  // Shared weights would be converted once for each reader.
  if (codes == nullptr || !kLowBitTypes.has(codes->type()) || codes->shape().rank() != 2 || codes->size() == 0 ||
      match["weights"]->readers.size() > 1)
    return false;
  const int64_t depth = codes->shape()[0];
  const int64_t columns = codes->shape()[1];
  const Tensor& scales = dequantizer->constant_input(1)->tensor();
  const int64_t axis = dequantizer->attributes.integer("axis", 1);

  // One scale for a whole column is repeated in blocks that are large enough to cost little.
  int64_t block_size = dequantizer->attributes.integer("block_size", 0);
  Shape strides = {scales.size() == 1 ? 0 : 1, block_size > 0 && scales.size() > 1 ? columns : 0};
  const bool is_blocked = block_size >= 16 && block_size <= INT32_MAX &&
                          std::has_single_bit(static_cast<uint64_t>(block_size)) && (axis == 0 || axis == -2) &&
                          scales.shape() == Shape{ceil_div(depth, block_size), columns};
  const bool is_by_column =
      scales.size() == 1 || (block_size == 0 && (axis == 1 || axis == -1) && scales.shape() == Shape{columns});
  if (!is_blocked && !is_by_column) return false;
  if (!is_blocked || block_size > 128 + depth) block_size = 128;
  if (is_blocked && scales.shape()[0] == 1) strides[1] = 0;

  Tensor zero_points(codes->type(), scales.shape());
  fill_with_zeros(zero_points);
  if (Constant* given = dequantizer->constant_input(2)) zero_points = given->tensor();
  if (zero_points.type() != codes->type()) return false;

  const int bits = bits_of(codes->type());
  const int64_t blocks = ceil_div(depth, block_size);
  const auto constant = [&](Tensor tensor) {
    return match.graph().add_constant(match["weights"]->name, std::move(tensor));
  };
  Node product =
      make_node("MatMulNBits",
                {match["x"],
                 constant(by_column(Tensor::borrow(codes->type(), codes->shape(), codes->bytes()), {1, columns},
                                    columns, depth, blocks * block_size)),
                 constant(by_column(scales, strides, columns, blocks, blocks)),
                 constant(by_column(zero_points, strides, columns, blocks, round_up<int64_t>(blocks, 8 / bits)))},
                {{"K", depth}, {"N", columns}, {"bits", int64_t{bits}}, {"block_size", block_size}});
  product.domain = "com.microsoft";
  return match.replace_with(std::move(product));
}

}  // namespace

RewriteCounts keep_weights_low_bit(Graph& graph, const Registry& /*registry*/) {
  const std::vector<Rule> rules = {{"product", op("MatMul", {any("x"), any("weights")}), make_low_bit_product}};
  return apply_rules(graph, rules);
}

}  // namespace loadstone::passes
