#include "ops/strided_copy.h"

#include "base/arithmetic.h"
#include "base/bit_packing.h"
#include "kernels/dispatch.h"
#include "ops/character_charge.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_loop.h"

namespace loadstone {
namespace {

template <class Element>
void copy_runs(const Threads& threads, const StridedLoop& loop, const std::byte* source, std::byte* target) {
  const int64_t source_step = loop.step(0);
  const int64_t target_step = loop.step(1);
  loop.for_each_run(threads, 1, [=](const StridedLoop::Offsets& at, int64_t count) {
    const Element* from = reinterpret_cast<const Element*>(source) + at[0];
    Element* to = reinterpret_cast<Element*>(target) + at[1];
    if (source_step == 1 && target_step == 1) {
      std::copy_n(from, count, to);
    } else if (source_step == 0 && target_step == 1) {
      std::fill_n(to, count, Element(*from));
    } else {
      for (int64_t i = 0; i < count; ++i) to[i * target_step] = from[i * source_step];
    }
  });
}

// For a last axis as short as an image's colours. Its runs would be all overhead, and a transpose's squares mostly
// empty.
template <class Element>
void interleave(const Threads& threads, const StridedLoop& loop, const std::byte* source, std::byte* target) {
  const int64_t rank = loop.sizes().rank() - 1;
  const StridedLoop pixels(loop.sizes().slice(0, rank),
                           {loop.strides(0).slice(0, rank), loop.strides(1).slice(0, rank)});
  const int64_t colours = loop.sizes().back();
  pixels.for_each_run(threads, 2 * colours, [&](const StridedLoop::Offsets& at, int64_t count) {
    // So that the target is still in cache for the next colour.
    constexpr int64_t kPiece = 512;
    const int64_t source_step = pixels.step(0);
    const int64_t target_step = pixels.step(1);
    for (int64_t first = 0; first < count; first += kPiece) {
      for (int64_t colour = 0; colour < colours; ++colour) {
        const Element* from = reinterpret_cast<const Element*>(source) + at[0] + colour * loop.step(0);
        Element* to = reinterpret_cast<Element*>(target) + at[1] + colour * loop.step(1);
        for (int64_t i = first, end = std::min(first + kPiece, count); i < end; ++i)
          to[i * target_step] = from[i * source_step];
      }
    }
  });
}

// Where the source is contiguous along `axis` and the target along the last, the copy is a stack of transposes.
void transpose_planes(const Threads& threads, const StridedLoop& loop, int64_t axis, const std::byte* source,
                      std::byte* target) {
  // Blocks whose source and target together fit any first-level cache.
  constexpr int64_t kBlock = 64;
  constexpr int64_t kSize = sizeof(float);
  const int64_t rows = loop.sizes().back();
  const int64_t columns = loop.sizes()[axis];
  Shape planes = loop.sizes();
  planes[axis] = planes.back() = 1;
  const int64_t row_blocks = ceil_div(rows, kBlock);
  const int64_t blocks = row_blocks * ceil_div(columns, kBlock);
  const int64_t cost = std::min(rows, kBlock) * std::min(columns, kBlock) * 2;
  threads.for_ranges(planes.element_count() * blocks, cost, [&](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t row = task % row_blocks * kBlock;
      const int64_t column = task % blocks / row_blocks * kBlock;
      const int64_t from = offset_of(task / blocks, planes, loop.strides(0)) + row * loop.step(0) + column;
      const int64_t to = offset_of(task / blocks, planes, loop.strides(1)) + column * loop.strides(1)[axis] + row;
      kernels::table().transpose(source + from * kSize, loop.step(0), std::min(kBlock, rows - row),
                                 std::min(kBlock, columns - column), target + to * kSize, loop.strides(1)[axis]);
    }
  });
}

Tensor unpacked_codes(const Tensor& packed) {
  Tensor codes(ElementType::Uint8, packed.shape());
  unpack_bits(bits_of(packed.type()), packed.data(), codes.data<uint8_t>(), packed.size());
  return codes;
}

}  // namespace

void copy_region(const Threads& threads, const Shape& shape, const Tensor& source, const Region& from, Tensor& target,
                 const Region& to) {
  if (shape.element_count() == 0) return;
  if (kSubByte.has(source.type())) {
    Tensor codes = unpacked_codes(target);
    copy_region(threads, shape, unpacked_codes(source), from, codes, to);
    pack_bits(bits_of(target.type()), codes.data<uint8_t>(), target.data(), target.size());
    return;
  }

  const auto size = static_cast<int64_t>(size_of(source.type()));
  const std::byte* first_source = source.data() + from.offset * size;
  std::byte* first_target = target.data() + to.offset * size;
  if (first_source == first_target) return;
  const StridedLoop loop(shape, {from.strides, to.strides});
  if (const int64_t rank = loop.sizes().rank(); rank > 1 && loop.sizes().back() <= 4 && loop.sizes()[rank - 2] > 4)
    return dispatch_by_size(source.type(),
                            [&]<class T>() { interleave<T>(threads, loop, first_source, first_target); });
  const int64_t contiguous = std::ranges::find(loop.strides(0), 1) - loop.strides(0).begin();
  if (size == 4 && contiguous < loop.sizes().rank() - 1 && loop.step(0) > 1 && loop.step(1) == 1) {
    return transpose_planes(threads, loop, contiguous, first_source, first_target);
  }
  dispatch_by_size(source.type(), [&]<class T>() { copy_runs<T>(threads, loop, first_source, first_target); });
}

void copy_region(const Threads& threads, const Tensor& source, const Region& from, Tensor& target) {
  copy_region(threads, target.shape(), source, from, target, {0, strides_of(target.shape())});
}

void fill_with(const Threads& threads, const Tensor& source, Tensor& target) {
  if (CharacterCharge::applies_to(source) && target.size() > 0)
    CharacterCharge().add({source.data<std::string>(), 1}, target.size());
  copy_region(threads, source, {0, Shape::filled(target.rank(), 0)}, target);
}

void copy_broadcast(const Threads& threads, const Tensor& source, Tensor& target) {
  if (source.size() > 0) CharacterCharge().add_whole(source, target.size() / source.size());
  copy_region(threads, source, {0, broadcast_strides(source.shape(), target.rank())}, target);
}

void copy_transposed(const Threads& threads, const Tensor& source, const Shape& order, Tensor& target) {
  copy_region(threads, source, {0, permuted(strides_of(source.shape()), order)}, target);
}

}  // namespace loadstone
