#include "gpu/kernels/right_matrix.h"

#include <cstring>

#include "base/arithmetic.h"
#include "base/convert.h"
#include "base/copy.h"
#include "ops/quantized/quantization.h"
#include "ops/strided_copy.h"

namespace loadstone::gpu {
namespace {

Tensor zeroed(ElementType type, const Shape& shape) {
  Tensor tensor(type, shape);
  loadstone::fill_with_zeros(tensor);
  return tensor;
}

Tensor as_float32(Constant& weight) {
  return weight.type() == ElementType::Float32 ? weight.tensor() : weight.tensor().cast(ElementType::Float32);
}

// The floats as float16, if that holds every element exactly. Otherwise the floats.
Tensor halved_if_exact(const Tensor& floats) {
  // Those of float32 weights give themselves away at once.
  constexpr int64_t kPiece = 4096;
  Tensor narrowed(ElementType::Float16, floats.shape());
  for (int64_t first = 0; first < floats.size(); first += kPiece) {
    const Shape count = {std::min(kPiece, floats.size() - first)};
    const Tensor given = Tensor::borrow(ElementType::Float32, count, floats.data<float>() + first);
    Tensor halves = Tensor::borrow(ElementType::Float16, count, narrowed.data<uint16_t>() + first);
    convert(given, halves);
    if (std::memcmp(halves.cast(ElementType::Float32).data(), given.data(), given.byte_size()) != 0) return floats;
  }
  return narrowed;
}

// A multiple of 4, for columns of this many words.
int64_t columns_per_slice(const LoadContext& load, int64_t words) {
  const auto limit = static_cast<int64_t>(load.largest_binding() / sizeof(uint32_t));
  return std::max<int64_t>(limit / std::max<int64_t>(words, 1) / 4, 1) * 4;
}

// [block][quad of columns][scales, zero points][4]
Tensor block_factors_of(const Node& node, int64_t first_column, int64_t columns, int64_t blocks) {
  const Tensor scales = as_float32(*node.constant_input(2));
  Constant* given = node.constant_input(3);
  const bool are_codes = given != nullptr && given->type() == ElementType::Uint8;
  const Tensor zero_points = given == nullptr ? Tensor() : are_codes ? given->tensor() : as_float32(*given);
  Tensor factors = zeroed(ElementType::Float32, {blocks, ceil_div<int64_t>(columns, 4), 2, 4});
  for (int64_t own = 0; own < columns; ++own) {
    const int64_t column = first_column + own;
    for (int64_t block = 0; block < blocks; ++block) {
      float* pair = factors.data<float>() + (block * factors.shape()[1] + own / 4) * 8 + own % 4;
      pair[0] = scales.data<float>()[column * blocks + block];
      pair[4] = given == nullptr ? 8
                : are_codes
                    ? static_cast<float>(code_at(zero_points.data(), 4, column * round_up<int64_t>(blocks, 2) + block))
                    : zero_points.data<float>()[column * blocks + block];
    }
  }
  return factors;
}

}  // namespace

RightMatrix RightMatrix::of_floats(LoadContext& load, const std::string& format, const RightLayout& layout,
                                   bool in_quads) {
  using enum RightLayout::Axis;
  const int64_t depth = layout.sizes[kTap] * layout.sizes[kChannel];
  const int64_t columns = layout.sizes[kColumn];
  const int64_t most = layout.sizes[kGroup] == 1 ? columns_per_slice(load, depth) : columns;
  RightMatrix matrix;
  Tensor source;
  for (int64_t first = 0; first < columns; first += most) {
    Shape sizes = layout.sizes;
    sizes[kColumn] = std::min(most, columns - first);
    const int64_t row = round_up<int64_t>(sizes[kGroup] * sizes[kColumn], 4);
    const Shape steps = {sizes[kChannel] * row, row, sizes[kColumn], 1};
    const Tensor packed = load.take(1, message("{} from column {}, {}", format, first, in_quads), [&] {
      if (source.type() == ElementType::Undefined) source = stored_form(*load.node.constant_input(1)).tensor();
      Tensor floats = zeroed(source.type(), {depth, row});
      copy_region(load.threads, sizes, source, {first * layout.steps[kColumn], layout.steps}, floats, {0, steps});
      return in_quads && floats.type() == ElementType::Float32 ? halved_if_exact(floats) : floats;
    });
    const int quads = kHalves.has(packed.type()) ? shader::kHalfQuads : shader::kFloatQuads;
    matrix.slices_.push_back({in_quads ? quads : shader::kStrided, {sizes, steps}, first, matrix.keep(packed)});
  }
  return matrix;
}

RightMatrix RightMatrix::of_nibbles(LoadContext& load, int64_t depth, int64_t columns, int64_t block_size) {
  const int64_t blocks = ceil_div(depth, block_size);
  const int64_t words = blocks * block_size / 8;
  const int64_t most = columns_per_slice(load, words);
  RightMatrix matrix;
  for (int64_t first = 0; first < columns; first += most) {
    const int64_t count = std::min(most, columns - first);
    const int64_t row = round_up<int64_t>(count, 4);
    const Tensor codes = load.take(1, message("nibbles of {} words from column {}", words, first), [&] {
      const auto* bytes = static_cast<const std::byte*>(load.node.constant_input(1)->bytes());
      const Tensor given = Tensor::borrow(ElementType::Uint32, {count, words}, bytes + first * words * 4).clone();
      Tensor packed = zeroed(ElementType::Uint32, {words, row});
      copy_region(load.threads, {words, count}, given, {0, {1, words}}, packed, {0, {row, 1}});
      return packed;
    });
    // These join two inputs, so other nodes do not share them.
    const Tensor factors = load.memory.upload_weight(block_factors_of(load.node, first, count, blocks));
    matrix.slices_.push_back({shader::kNibbleQuads,
                              {{1, depth, 1, count}, {0, row, 0, 1}},
                              first,
                              matrix.keep(codes),
                              matrix.keep(factors),
                              block_size});
  }
  load.taken_inputs |= 0b1110;
  return matrix;
}

std::vector<RightSlice> RightMatrix::slices(KernelContext& context, const RightLayout& layout) const {
  if (!slices_.empty()) return slices_;
  return {{shader::kStrided, layout, 0, context.input_memory(1)}};
}

}  // namespace loadstone::gpu
