#include "ops/typed_loops.h"

#include <array>
#include <cstring>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "base/convert.h"
#include "base/platform/float_mode.h"
#include "ops/numbers.h"

namespace loadstone {
namespace {

void write_out(const std::byte* source, int64_t size, kernels::Steps steps, int64_t rows, int64_t count,
               std::byte* dense) {
  const kernels::CopyLoop copy = kernels::typed_table().copy(size);
  if (steps.row != 0) return copy(source, steps, dense, {count, 1}, rows, count);
  if (steps.column == 0) return copy(source, steps, dense, {0, 1}, 1, rows * count);
  // Doubling spares a short row its many copies.
  copy(source, steps, dense, {0, 1}, 1, count);
  for (int64_t done = count * size, end = rows * done; done < end; done *= 2)
    std::memcpy(dense + done, dense, static_cast<size_t>(std::min(done, end - done)));
}

}  // namespace

void for_each_dense_run(const Threads& threads, const StridedLoop& loop, std::span<const Tensor* const> inputs,
                        Tensor& output, FunctionRef<void(const void* const*, void*, int64_t)> body) {
  // Three such pieces fit the first-level cache.
  constexpr int64_t kPieceBytes = 8192;
  constexpr size_t kMostInputs = 3;
  std::array<int64_t, kMostInputs> sizes{};
  std::ranges::transform(inputs, sizes.begin(), [](const Tensor* input) { return bits_of(input->type()) / 8; });
  const int64_t output_size = bits_of(output.type()) / 8;
  const auto is_dense = [&](const Tensor* input) { return input->size() == output.size(); };
  if (std::ranges::all_of(inputs, is_dense)) {
    return threads.for_ranges(output.size(), 1, [&](int64_t first, int64_t last) {
      std::array<const void*, kMostInputs> runs{};
      for (size_t i = 0; i < inputs.size(); ++i) runs[i] = inputs[i]->data() + first * sizes[i];
      body(runs.data(), output.data() + first * output_size, last - first);
    });
  }
  loop.for_each_block(threads, 1, kPieceBytes / std::ranges::max(sizes), [&](const StridedLoop::Block& block) {
    alignas(kAlignment) std::array<std::array<std::byte, kPieceBytes>, kMostInputs> pieces;
    std::array<const void*, kMostInputs> runs{};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::byte* source = inputs[i]->data() + block.offsets[i] * sizes[i];
      runs[i] = source;
      if (block.steps[i] == 1 && (block.rows == 1 || block.row_steps[i] == block.count)) continue;
      write_out(source, sizes[i], {block.row_steps[i], block.steps[i]}, block.rows, block.count, pieces[i].data());
      runs[i] = pieces[i].data();
    }
    body(runs.data(), output.data() + block.offsets[inputs.size()] * output_size, block.rows * block.count);
  });
}

void map_typed_pairs(const Threads& threads, const StridedLoop& loop, kernels::Pairwise operation, const Tensor& a,
                     const Tensor& b, Tensor& y) {
  const kernels::PairLoop kernel = kernels::typed_table().pairwise(operation, a.type());
  for_each_dense_run(threads, loop, std::array{&a, &b}, y,
                     [=](const void* const* x, void* result, int64_t count) { kernel(x[0], x[1], result, count); });
}

bool map_typed(const Threads& threads, kernels::Mapping function, const Tensor& x, Tensor& y, const void* parameters) {
  const kernels::MapLoop kernel = kernels::typed_table().mapping(function, x.type());
  if (kernel == nullptr) return false;
  threads.for_ranges(x.size(), 2, [&](int64_t first, int64_t last) {
    kernel(x.data() + first * bits_of(x.type()) / 8, parameters, y.data() + first * bits_of(y.type()) / 8,
           last - first);
  });
  return true;
}

bool map_typed(const Threads& threads, kernels::Mapping function, const Tensor& x, Tensor& y, double first,
               double second) {
  bool is_mapped = false;
  dispatch_any_number(x.type(), [&]<class T>() {
    const std::array parameters = {convert_number<T>(first), convert_number<T>(second)};
    is_mapped = map_typed(threads, function, x, y, static_cast<const void*>(parameters.data()));
  });
  return is_mapped;
}

void convert_quickly(const Tensor& source, Tensor& target, NarrowRounding rounding) {
  const kernels::CastLoop kernel = kernels::typed_table().cast(source.type(), target.type());
  if (kernel == nullptr || source.type() == target.type()) return convert(source, target, rounding);
  const platform::DenormalMode keep_denormals(false);
  kernel(source.data(), target.data(), source.size());
}

void convert_quickly(const Threads& threads, const Tensor& source, Tensor& target, NarrowRounding rounding) {
  // A multiple of 4, so that a piece of packed elements starts on a byte.
  constexpr int64_t kPiece = 4096;
  if (source.size() <= kPiece) return convert_quickly(source, target, rounding);
  threads.for_ranges(ceil_div(source.size(), kPiece), 2 * kPiece, [&](int64_t first, int64_t last) {
    const auto part = [&](const Tensor& whole) {
      return Tensor::borrow(whole.type(), {std::min(last * kPiece, whole.size()) - first * kPiece},
                            whole.data() + first * kPiece * bits_of(whole.type()) / 8);
    };
    Tensor converted = part(target);
    convert_quickly(part(source), converted, rounding);
  });
}

}  // namespace loadstone
