#include "gpu/kernels/right_matrix.h"

#include <cstring>

#include "base/arithmetic.h"
#include "base/convert.h"
#include "base/copy.h"
#include "ops/strided_copy.h"

namespace loadstone::gpu {
namespace {

Tensor zeroed(ElementType type, const Shape& shape) {
  Tensor tensor(type, shape);
  loadstone::fill_with_zeros(tensor);
  return tensor;
}

// The floats as float16, if that holds every element exactly. Otherwise the floats.
Tensor halved_if_exact(const Tensor& floats) {
  if (floats.type() != ElementType::Float32) return floats;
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

// A multiple of 4, for columns of this many words. A shader counts a slice's codes in 31 bits.
int64_t columns_per_slice(const LoadContext& load, int64_t words) {
  const int64_t limit =
      std::min<int64_t>(static_cast<int64_t>(load.largest_binding() / sizeof(uint32_t)), INT32_MAX / 8);
  return std::max<int64_t>(limit / std::max<int64_t>(words, 1) / 4, 1) * 4;
}

// Moves a word's even codes to its low half, and the odd ones to its high half.
uint32_t unzipped(uint32_t word, int bits) {
  const auto swap = [&](uint32_t mask, int distance) {
    const uint32_t differences = (word ^ word >> distance) & mask;
    word ^= differences | differences << distance;
  };
  if (bits == 4) swap(0x00F000F0, 4);
  swap(0x0000FF00, 8);
  return word;
}

}  // namespace

RightMatrix RightMatrix::of_floats(LoadContext& load, const std::string& format, const RightLayout& layout,
                                   Order order) {
  using enum RightLayout::Axis;
  const bool by_depth = order == Order::Depth;
  const int64_t depth = round_up<int64_t>(layout.sizes[kTap] * layout.sizes[kChannel], by_depth ? 8 : 1);
  const int64_t columns = layout.sizes[kColumn];
  const int64_t most = layout.sizes[kGroup] == 1 ? columns_per_slice(load, depth) : columns;
  const bool may_halve = by_depth && (load.paths & kBfloatProducts) == 0;
  RightMatrix matrix;
  Tensor source;
  for (int64_t first = 0; first < columns; first += most) {
    Shape sizes = layout.sizes;
    sizes[kColumn] = std::min(most, columns - first);
    const int64_t all_columns = sizes[kGroup] * sizes[kColumn];
    const Shape steps = by_depth ? Shape{sizes[kChannel], 1, sizes[kColumn] * depth, depth}
                                 : Shape{sizes[kChannel] * all_columns, all_columns, sizes[kColumn], 1};
    const Tensor packed = load.take(1, message("{} from column {}, {}, {}", format, first, by_depth, may_halve), [&] {
      if (source.type() == ElementType::Undefined) source = stored_form(*load.node.constant_input(1)).tensor();
      Tensor floats = zeroed(source.type(), {all_columns * depth});
      copy_region(load.threads, sizes, source, {first * layout.steps[kColumn], layout.steps}, floats, {0, steps});
      return may_halve ? halved_if_exact(floats) : floats;
    });
    matrix.slices_.push_back({{sizes, steps}, matrix.keep(packed), first, by_depth});
  }
  return matrix;
}

RightMatrix RightMatrix::of_codes(LoadContext& load, const LowBitAttributes& sizes) {
  using enum LowBitAttributes::Input;
  const int64_t given_words = sizes.blocks * sizes.block_size * sizes.bits / 32;
  const int64_t words = round_up<int64_t>(given_words, 4);
  const auto stored = [&](int input) { return stored_form(*load.node.constant_input(input)).tensor(); };
  RightMatrix matrix;
  RightSlice slice = {.is_padded = true, .form = sizes.bits, .block_size = sizes.block_size};
  slice.scales = matrix.keep(load.take(kScales, "scales", [&] { return halved_if_exact(stored(kScales)); }));
  if (load.node.input(kZeroPoints) != nullptr)
    slice.zero_points = matrix.keep(load.take(kZeroPoints, "as it is", [&] { return stored(kZeroPoints); }));
  for (const int64_t most = columns_per_slice(load, words); slice.first_column < sizes.columns;
       slice.first_column += most) {
    const int64_t count = std::min(most, sizes.columns - slice.first_column);
    const std::string format =
        message("codes of {} bits in {} words from column {}", sizes.bits, given_words, slice.first_column);
    slice.memory = matrix.keep(load.take(kCodes, format, [&] {
      const auto* given = static_cast<const std::byte*>(load.node.constant_input(kCodes)->bytes());
      Tensor packed = zeroed(ElementType::Uint32, {count, words});
      for (int64_t column = 0; column < count; ++column) {
        std::memcpy(packed.data<uint32_t>() + column * words, given + (slice.first_column + column) * given_words * 4,
                    static_cast<size_t>(given_words) * 4);
      }
      for (uint32_t& word : packed.elements<uint32_t>()) word = unzipped(word, sizes.bits);
      return packed;
    }));
    slice.layout = {{1, sizes.depth, 1, count}, {0, 1, 0, words * 32 / sizes.bits}};
    matrix.slices_.push_back(slice);
  }
  return matrix;
}

std::vector<RightSlice> RightMatrix::slices(KernelContext& context, const RightLayout& layout) const {
  if (!slices_.empty()) return slices_;
  return {{layout, context.input_memory(1)}};
}

}  // namespace loadstone::gpu
