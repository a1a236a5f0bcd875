#include "ops/strided_copy.h"

#include "base/arithmetic.h"
#include "base/bit_packing.h"
#include "kernels/dispatch.h"
#include "kernels/typed_table.h"
#include "ops/character_charge.h"
#include "ops/shapes.h"
#include "ops/strided_loop.h"

namespace loadstone {
namespace {

// For the elements that have no kernel.
template <class Element>
void copy_objects(const void* source, kernels::Steps from, void* target, kernels::Steps to, int64_t rows,
                  int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i)
      static_cast<Element*>(target)[row * to.row + i * to.column] =
          static_cast<const Element*>(source)[row * from.row + i * from.column];
  }
}

struct Copy {
  kernels::CopyLoop loop;
  int64_t size;
  const std::byte* source;
  std::byte* target;

  void operator()(const StridedLoop::Offsets& at, kernels::Steps from, kernels::Steps to, int64_t rows,
                  int64_t columns) const {
    loop(source + at[0] * size, from, target + at[1] * size, to, rows, columns);
  }
};

// One call takes many runs, unless they are long.
void copy_runs(const Threads& threads, const StridedLoop& loop, const Copy& copy) {
  constexpr int64_t kLongRun = 1024;
  const int64_t rank = loop.sizes().rank() - 1;
  const int64_t length = loop.sizes().back();
  if (rank == 0 || length >= kLongRun) {
    return loop.for_each_run(threads, 1, [&](const StridedLoop::Offsets& at, int64_t count) {
      copy(at, {0, loop.step(0)}, {0, loop.step(1)}, 1, count);
    });
  }
  // A call takes the runs along one axis, so an axis as short as Tile's repeats gives way to the one before it.
  Shape order = identity_permutation(rank);
  if (rank > 1 && loop.sizes()[rank - 1] <= 4 && loop.sizes()[rank - 2] > 4)
    std::swap(order[rank - 1], order[rank - 2]);
  const auto outer = [&](const Shape& values) { return permuted(values.slice(0, rank), order); };
  const StridedLoop runs(outer(loop.sizes()), {outer(loop.strides(0)), outer(loop.strides(1))});
  runs.for_each_run(threads, length + 2, [&](StridedLoop::Offsets at, int64_t count) {
    if (length > 4 || count <= length)
      return copy(at, {runs.step(0), loop.step(0)}, {runs.step(1), loop.step(1)}, count, length);
    // Runs as short as an image's colours would be all overhead, so each colour is copied in turn, for as many pixels
    // as stay in cache.
    constexpr int64_t kPixels = 512;
    for (; count > 0; count -= kPixels, at[0] += kPixels * runs.step(0), at[1] += kPixels * runs.step(1))
      copy(at, {loop.step(0), runs.step(0)}, {loop.step(1), runs.step(1)}, length, std::min(count, kPixels));
  });
}

// Where the source is contiguous along `axis` and the target along the last, the copy is a stack of transposes.
void transpose_planes(const Threads& threads, const StridedLoop& loop, int64_t axis, const Copy& copy) {
  // Blocks whose source and target together fit any first-level cache.
  constexpr int64_t kBlock = 64;
  const int64_t rows = loop.sizes().back();
  const int64_t columns = loop.sizes()[axis];
  Shape planes = loop.sizes();
  planes[axis] = planes.back() = 1;
  // A few columns are an image's colours, which a vector's square would mostly leave empty.
  const bool has_few_columns = columns <= 4;
  const int64_t height = has_few_columns ? 16 * kBlock : kBlock;
  const int64_t row_blocks = ceil_div(rows, height);
  const int64_t blocks = row_blocks * ceil_div(columns, kBlock);
  const int64_t cost = std::min(rows, height) * std::min(columns, kBlock) * 2;
  threads.for_ranges(planes.element_count() * blocks, cost, [&](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t row = task % row_blocks * height;
      const int64_t column = task % blocks / row_blocks * kBlock;
      const int64_t from = offset_of(task / blocks, planes, loop.strides(0)) + row * loop.step(0) + column;
      const int64_t to = offset_of(task / blocks, planes, loop.strides(1)) + column * loop.strides(1)[axis] + row;
      const int64_t row_count = std::min(height, rows - row);
      const int64_t column_count = std::min(kBlock, columns - column);
      if (copy.size != sizeof(float) || has_few_columns) {
        copy({from, to}, {1, loop.step(0)}, {loop.strides(1)[axis], 1}, column_count, row_count);
      } else {
        kernels::table().transpose(copy.source + from * copy.size, loop.step(0), row_count, column_count,
                                   copy.target + to * copy.size, loop.strides(1)[axis]);
      }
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
  const kernels::CopyLoop kernel =
      source.type() == ElementType::String ? copy_objects<std::string> : kernels::typed_table().copy(size);
  const Copy copy = {kernel != nullptr ? kernel : copy_objects<std::array<std::byte, 16>>, size, first_source,
                     first_target};
  const int64_t contiguous = std::ranges::find(loop.strides(0), 1) - loop.strides(0).begin();
  // A plane as small as a block of DepthToSpace does not repay finding it.
  constexpr int64_t kLeastPlane = 256;
  if (contiguous < loop.sizes().rank() - 1 && loop.step(0) > 1 && loop.step(1) == 1 && loop.sizes().back() > 4 &&
      loop.sizes().back() * loop.sizes()[contiguous] >= kLeastPlane)
    return transpose_planes(threads, loop, contiguous, copy);
  copy_runs(threads, loop, copy);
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
