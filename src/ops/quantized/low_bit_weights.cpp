// ONNX Runtime's operators on weights of a few bits, with a scale for each block.
#include "ops/quantized/low_bit_weights.h"

#include <array>
#include <bit>
#include <numeric>

#include "base/arithmetic.h"
#include "base/bit_packing.h"
#include "kernels/code_product.h"
#include "kernels/dispatch.h"
#include "ops/families.h"
#include "ops/indices.h"
#include "ops/nn/dense_product.h"
#include "ops/nn/empty_operands.h"
#include "ops/quantized/quantization.h"
#include "ops/shapes.h"
#include "ops/tensor/take.h"

namespace loadstone {
namespace {

int code_width(const Node& node) {
  const int64_t bits = node.attributes.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail_graph("the attribute \"bits\" is {}, but must be 2, 4 or 8.", bits);
  return static_cast<int>(bits);
}

class MatMulNBits final : public OperatorWith<LowBitAttributes> {
 public:
  explicit MatMulNBits(const Node& node) : OperatorWith(node) {}

  void pack(Packing& packing) override {
    for (const int input : {kCodes, kScales, kZeroPoints}) {
      Constant* weight = packing.constant(input);
      if (!is_worth_packing(weight) || packing.has_input(kGroups)) continue;
      const Tensor given = Tensor::borrow(weight->type(), weight->shape(), weight->bytes());
      check(given, input);
      packed_[input - kCodes] =
          packing.take(input,
                       message("input {} of {} x {} blocks of {} x {} bits", input, attributes_.columns,
                               attributes_.blocks, attributes_.block_size, attributes_.bits),
                       [&] { return packed(packing.threads(), input == kCodes ? given : weight->tensor(), input); });
    }
  }

  void prepare(Planning& plan) const override {
    require_rank_at_least(plan.input(0, kHalves | kFloat32), "A", 1);
    Shape shape = plan.input(0).shape();
    if (std::exchange(shape.back(), attributes_.columns) != attributes_.depth)
      fail_argument("A is {}, but K is {}.", plan.input(0), attributes_.depth);
    for (const int input : {kCodes, kScales, kZeroPoints}) {
      if (plan.has_input(input)) check(plan.input(input), input);
    }
    if (plan.has_input(kGroups) && plan.input(kGroups, kIndexTypes).size() < attributes_.depth)
      require_shape(plan.input(kGroups), "g_idx", {attributes_.depth});
    if (plan.has_input(kBias)) require_shape(plan.input_like_first(kBias), "the bias", {attributes_.columns});
    plan.set_output(0, plan.input(0).type(), shape);
    if (!plan.has_output_elements()) return;
    plan.set_scratch<float>(kernels::code_product_scratch_size(kernels::table(), sizes_of(plan), plan.thread_count()));
  }

  void run(Context& context) const override {
    if (context.has_input(kGroups)) return multiply_by_groups(context);
    std::array<Tensor, 3> parts = packed_;
    for (const int input : {kCodes, kScales, kZeroPoints}) {
      Tensor& part = parts[input - kCodes];
      if (context.has_input(input) && part.type() == ElementType::Undefined)
        part = packed(context.threads(), context.input(input), input);
    }
    const Tensor& zeros = parts[2];
    kernels::CodeProduct product = sizes_of(context);
    product.left = context.input(0).data<float>();
    product.first_panel = {parts[0].data<uint32_t>(),
                           attributes_.bits,
                           attributes_.block_size,
                           parts[1].data<float>(),
                           zeros.type() == ElementType::Uint8 ? zeros.data<uint8_t>() : nullptr,
                           zeros.type() == ElementType::Float32 ? zeros.data<float>() : nullptr};
    product.bias = context.has_input(kBias) ? context.input(kBias).data<float>() : nullptr;
    product.output = context.output(0).data<float>();
    kernels::multiply(kernels::table(), kernels::integer_table(), context.threads(), product, context.scratch<float>());
  }

 private:
  using enum LowBitAttributes::Input;

  kernels::CodeProduct sizes_of(const Operands& operands) const {
    return {.rows = operands.input(0).shape().product(0, operands.input(0).rank() - 1),
            .depth = attributes_.depth,
            .first_panel = {.bits = attributes_.bits, .block_size = attributes_.block_size},
            .blocks = attributes_.blocks,
            .columns = attributes_.columns,
            .may_round_left = attributes_.may_round_input};
  }

  void check(const Tensor& given, int input) const {
    const bool is_coded = input == kCodes || (input == kZeroPoints && given.type() == ElementType::Uint8);
    const int64_t per_column = input == kCodes ? attributes_.blocks * (attributes_.block_size * attributes_.bits / 8)
                               : is_coded      ? ceil_div<int64_t>(attributes_.blocks * attributes_.bits, 8)
                                               : attributes_.blocks;
    const TypeSet types = is_coded ? TypeSet{ElementType::Uint8} : kHalves | kFloat32;
    if (types.has(given.type()) && given.size() == checked_multiply(attributes_.columns, per_column)) return;
    fail_argument("input {} is {}, but must be {} with {} elements for each of {} columns.", input, given, types,
                  per_column, attributes_.columns);
  }

  // Scales as float32, and zero points as that or as one byte each.
  Tensor by_block(const Tensor& given) const {
    if (given.type() != ElementType::Uint8) return given.cast(ElementType::Float32);
    Tensor codes(ElementType::Uint8, {attributes_.columns, attributes_.blocks});
    for (int64_t column = 0; column < attributes_.columns; ++column) {
      unpack_bits(attributes_.bits, given.data() + column * (given.size() / attributes_.columns),
                  codes.data<uint8_t>() + column * attributes_.blocks, attributes_.blocks);
    }
    return codes;
  }

  Tensor packed(const Threads& threads, const Tensor& given, int input) const {
    if (input == kCodes)
      return kernels::pack_by_panel(kernels::table(), threads, ElementType::Uint32, given.data(), attributes_.columns,
                                    attributes_.blocks * attributes_.block_size * attributes_.bits / 32);
    const Tensor values = by_block(given);
    return kernels::pack_by_panel(kernels::table(), threads, values.type(), values.data(), attributes_.columns,
                                  attributes_.blocks);
  }

  // The deprecated form, in which each step of the depth names its block. It decodes all weights in each run.
  void multiply_by_groups(Context& context) const {
    const Tensor& scales = context.input(kScales);
    const Tensor zeros =
        context.has_input(kZeroPoints) ? by_block(context.input(kZeroPoints)).cast(ElementType::Float32) : Tensor();
    const Tensor blocks(ElementType::Float32, {attributes_.columns, attributes_.blocks}, {});
    Tensor weights(ElementType::Float32, {1, attributes_.columns, attributes_.depth});
    for (int64_t i = 0; i < weights.size(); ++i) {
      const int64_t at = i / attributes_.depth * attributes_.blocks +
                         position_at(context.input(kGroups), i % attributes_.depth, blocks, 1);
      const auto code = static_cast<float>(
          code_at(context.input(kCodes).data(), attributes_.bits,
                  i / attributes_.depth * attributes_.blocks * attributes_.block_size + i % attributes_.depth));
      weights.data<float>()[i] =
          (code - (zeros.size() > 0 ? zeros.data<float>()[at] : static_cast<float>(1 << (attributes_.bits - 1)))) *
          scales.data<float>()[at];
    }
    const Tensor left =
        Tensor::borrow(ElementType::Float32, {1, context.output(0).size() / attributes_.columns, attributes_.depth},
                       context.input(0).data());
    const Tensor product = dense_product(context.threads(), left, weights, true);
    for (int64_t i = 0; i < product.size(); ++i) {
      context.output(0).data<float>()[i] =
          product.data<float>()[i] +
          (context.has_input(kBias) ? context.input(kBias).data<float>()[i % attributes_.columns] : 0);
    }
  }

  std::array<Tensor, 3> packed_;
};

// Gather, then DequantizeLinear by blocks. Data of uint8 packs several codes into each byte of its last axis.
class GatherBlockQuantized final : public Operator {
 public:
  explicit GatherBlockQuantized(const Node& node)
      : bits_(code_width(node)),
        block_size_(node.attributes.bounded("block_size", 128, 0)),
        gather_axis_(node.attributes.integer("gather_axis", 0)),
        block_axis_(node.attributes.integer("quantize_axis", 1)) {}

  void prepare(Planning& plan) const override {
    const Tensor& data = plan.input(
        0, kByteFloats | TypeSet{ElementType::Uint8, ElementType::Int4, ElementType::Uint4, ElementType::Float4E2M1});
    const Tensor& scales = plan.input(2, kHalves | kFloat32);
    const Shape shape = codes_shape(data);
    require_rank(scales, "the scales", shape.rank());
    Shape blocks = shape;
    const int64_t axis = normalize_axis(block_axis_, shape.rank());
    blocks[axis] = block_size_ > 0 ? ceil_div(shape[axis], block_size_) : 1;
    require_broadcasts_to(scales, "the scales", blocks);
    if (plan.has_input(3)) {
      blocks = scales.shape();
      if (data.type() == ElementType::Uint8) blocks.back() = ceil_div<int64_t>(blocks.back(), 8 / bits_);
      require_shape(plan.input_like_first(3), "the zero points", blocks);
    }
    plan.set_output(0, scales.type(),
                    taken_shape(shape, normalize_axis(gather_axis_, shape.rank()), plan.input(1, kIndexTypes).shape()));
  }

  // As in ONNX Runtime, an index that is out of range gives zeros.
  void run(Context& context) const override {
    const Tensor& data = context.input(0);
    const Shape shape = codes_shape(data);
    const int64_t axis = normalize_axis(gather_axis_, shape.rank());
    const int64_t block_axis = normalize_axis(block_axis_, shape.rank());
    const bool is_packed = data.type() == ElementType::Uint8;
    const int bits = is_packed ? bits_ : bits_of(data.type());
    const Tensor values = values_of_codes(data.type());
    const Shape strides = strides_of(shape);
    const Shape scale_strides = broadcast_strides(context.input(2).shape(), shape.rank());
    const Shape zero_strides = broadcast_strides(
        context.input(2).shape(), strides_of(codes_shape(context.input(context.has_input(3) ? 3 : 2))), shape.rank());
    const auto decode = [&](int64_t code, int64_t scale, int64_t zero) {
      const float origin = context.has_input(3) ? values.data<float>()[code_at(context.input(3).data(), bits, zero)]
                           : is_packed          ? static_cast<float>(1 << (bits - 1))
                                                : 0;
      return (values.data<float>()[code_at(data.data(), bits, code)] - origin) * context.input(2).data<float>()[scale];
    };

    // The output as lines along the last axis, or as single elements if that is the one gathered on.
    Shape lines = shape;
    lines[axis] = context.input(1).size();
    const int64_t length = axis == shape.rank() - 1 ? 1 : std::exchange(lines.back(), 1);
    const int64_t block = block_size_ > 0 ? block_size_ : INT64_MAX;
    context.threads().for_ranges(lines.element_count(), 16 * length + 64, [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        Shape place = coordinates_of(line, lines);
        const int64_t index = index_at(context.input(1), place[axis]);
        float* y = context.output(0).data<float>() + line * length;
        if (index < -shape[axis] || index >= shape[axis]) {
          std::fill_n(y, length, 0.0F);
          continue;
        }
        place[axis] = index < 0 ? index + shape[axis] : index;
        const auto offset = [&](const Shape& steps) {
          return std::inner_product(place.begin(), place.end(), steps.begin(), int64_t{0});
        };
        const int64_t code = offset(strides);
        place[block_axis] /= block;
        const int64_t scale = offset(scale_strides);
        const int64_t zero = offset(zero_strides);
        for (int64_t i = 0; i < length; ++i) {
          const int64_t along = block_axis == shape.rank() - 1 ? i / block : i;
          y[i] = decode(code + i, scale + along * scale_strides.back(), zero + along * zero_strides.back());
        }
      }
    });
  }

 private:
  Shape codes_shape(const Tensor& codes) const {
    require_rank_at_least(codes, "the data", 1);
    Shape shape = codes.shape();
    if (codes.type() == ElementType::Uint8) shape.back() = checked_multiply(shape.back(), 8 / bits_);
    return shape;
  }

  static Tensor values_of_codes(ElementType type) {
    std::array<uint8_t, 256> codes;
    std::iota(codes.begin(), codes.end(), uint8_t{0});
    Tensor all(type, {int64_t{1} << bits_of(type)});
    pack_bits(bits_of(type), codes.data(), all.data(), all.size());
    return all.cast(ElementType::Float32);
  }

  int bits_;
  int64_t block_size_;
  int64_t gather_axis_;
  int64_t block_axis_;
};

}  // namespace

LowBitAttributes::LowBitAttributes(const Node& node)
    : depth(node.attributes.bounded("K", std::nullopt, 0)),
      columns(node.attributes.bounded("N", std::nullopt, 0)),
      bits(code_width(node)),
      block_size(node.attributes.bounded("block_size", std::nullopt, 16)),
      blocks(ceil_div(depth, block_size)),
      may_round_input(node.attributes.integer("accuracy_level", 0) == 4) {
  if (!std::has_single_bit(static_cast<uint64_t>(block_size)))
    fail_graph("block_size is {}, but must be a power of two.", block_size);
  if (node.attributes.flag("weight_prepacked", false))
    fail_graph("its weights are packed for a GPU. Export it without weight_prepacked.");
}

void register_low_bit_weights(Registry& registry) {
  registry.add<MatMulNBits>("com.microsoft.MatMulNBits")
      .inputs(3, 6)
      .keeps_type()
      .widens(kHalves)
      .attributes({"K", "N", "accuracy_level", "bits", "block_size", "weight_prepacked"});
  registry.add<GatherBlockQuantized>("com.microsoft.GatherBlockQuantized")
      .inputs(3, 4)
      .keeps_type(2)
      .widens(kHalves)
      .attributes({"bits", "block_size", "gather_axis", "quantize_axis"});
}

}  // namespace loadstone
