// A float product with dequantized weights becomes MatMulNBits, which keeps them small.
#include <bit>

#include "base/arithmetic.h"
#include "base/bit_packing.h"
#include "base/copy.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"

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

// Null unless the value is constant codes, dequantized with constant parameters for this one reader. Shared weights
// would be converted once for each.
const Node* weight_dequantizer_of(const Variable* value) {
  const auto has_private_producer = [&] { return value->readers.size() <= 1 && value->producer != nullptr; };
  while (has_private_producer() && value->producer->is("Widen", kFusedDomain)) value = value->producer->inputs[0];
  if (!has_private_producer()) return nullptr;
  const Node& node = *value->producer;
  if (!node.is("DequantizeLinear") ||
      !std::ranges::all_of(node.reads(), [](const Variable* input) { return input->constant != nullptr; }))
    return nullptr;
  const Constant& codes = *node.constant_input(0);
  const Variable* zero_points = node.input(2);
  const bool fits = zero_points == nullptr || (zero_points->type() == codes.type() &&
                                               zero_points->constant->size() == node.constant_input(1)->size());
  return fits && kLowBitTypes.has(codes.type()) && codes.shape().rank() == 2 && codes.size() > 0 ? &node : nullptr;
}

// How to walk the scales and zero points as [column][block].
struct BlockLayout {
  int64_t block_size;
  Shape strides;
};

// A scale for a whole column is repeated, in blocks that are large enough to cost little.
std::optional<BlockLayout> block_layout_of(const Node& dequantizer, int64_t depth_axis) {
  constexpr int64_t kRepeatedBlock = 128;
  const Shape& shape = dequantizer.constant_input(0)->shape();
  const Shape& scales = dequantizer.constant_input(1)->shape();
  const int64_t axis = dequantizer.attributes.integer("axis", 1);
  const int64_t block_size = dequantizer.attributes.integer("block_size", 0);
  const auto names = [&](int64_t wanted) { return axis == wanted || axis == wanted - 2; };
  if (scales.element_count() == 1) return BlockLayout{kRepeatedBlock, {0, 0}};
  if (block_size == 0 && names(1 - depth_axis) && scales == Shape{shape[1 - depth_axis]})
    return BlockLayout{kRepeatedBlock, {1, 0}};
  if (block_size < 16 || !names(depth_axis)) return std::nullopt;
  Shape blocks = shape;
  blocks[depth_axis] = ceil_div(shape[depth_axis], block_size);
  if (scales != blocks) return std::nullopt;
  if (blocks[depth_axis] == 1) return BlockLayout{kRepeatedBlock, {1, 0}};
  if (!std::has_single_bit(static_cast<uint64_t>(block_size))) return std::nullopt;
  return BlockLayout{block_size, permuted(strides_of(blocks), {1 - depth_axis, depth_axis})};
}

// For MatMul, and for a Gemm that is one with a bias.
bool make_low_bit_product(const Match& match) {
  const Node& root = match.root();
  const Node* dequantizer = weight_dequantizer_of(match["weights"]);
  const int64_t depth_axis = root.attributes.flag("transB", false) ? 1 : 0;
  const std::optional<BlockLayout> layout =
      dequantizer != nullptr ? block_layout_of(*dequantizer, depth_axis) : std::nullopt;
  if (!layout || root.attributes.flag("transA", false) || root.attributes.real("alpha", 1) != 1 ||
      root.attributes.real("beta", 1) != 1)
    return false;
  const Constant& codes = *dequantizer->constant_input(0);
  const int64_t depth = codes.shape()[depth_axis];
  const int64_t columns = codes.shape()[1 - depth_axis];
  if (root.input(2) != nullptr &&
      (root.constant_input(2) == nullptr || root.constant_input(2)->shape() != Shape{columns}))
    return false;
  if (!(kHalves | kFloat32).has(dequantizer->inputs[1]->type()) || std::max(depth, columns) > INT32_MAX) return false;

  const Tensor scales = dequantizer->constant_input(1)->tensor().cast(ElementType::Float32);
  Tensor zero_points(codes.type(), scales.shape());
  fill_with_zeros(zero_points);
  if (Constant* given = dequantizer->constant_input(2)) zero_points = given->tensor();
  const int bits = bits_of(codes.type());
  const int64_t blocks = ceil_div(depth, layout->block_size);
  const auto converted = [&](const Tensor& source, const Shape& strides, int64_t count, int64_t padded) {
    return match.graph().add_constant(match["weights"]->name, by_column(source, strides, columns, count, padded));
  };
  Node product = make_node(
      "MatMulNBits",
      {match["x"],
       converted(Tensor::borrow(codes.type(), codes.shape(), codes.bytes()),
                 permuted(strides_of(codes.shape()), {1 - depth_axis, depth_axis}), depth, blocks * layout->block_size),
       converted(scales, layout->strides, blocks, blocks),
       converted(zero_points, layout->strides, blocks, round_up<int64_t>(blocks, 8 / bits)), nullptr, root.input(2)},
      {{"K", depth}, {"N", columns}, {"bits", int64_t{bits}}, {"block_size", layout->block_size}});
  product.domain = "com.microsoft";
  return match.replace_with(std::move(product));
}

}  // namespace

RewriteCounts keep_weights_low_bit(Graph& graph, const Registry& /*registry*/) {
  const std::vector<Pattern> factors = {any("x"), any("weights")};
  const std::vector<Rule> rules = {
      {"product", one_of({op("MatMul", factors), op("Gemm", factors).open()}), make_low_bit_product}};
  return apply_rules(graph, rules);
}

}  // namespace loadstone::passes
