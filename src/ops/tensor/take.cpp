#include "ops/tensor/take.h"

#include "base/arithmetic.h"
#include "ops/character_charge.h"
#include "ops/indices.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// Along the last axis. A piece of the indices is checked once for many rows.
template <class T>
void take_elements(const Threads& threads, const Tensor& data, int64_t axis, const Tensor& indices, Tensor& output) {
  constexpr int64_t kPiece = 1024;
  const int64_t count = indices.size();
  const int64_t rows = output.size() / count;
  threads.for_ranges(rows * ceil_div(count, kPiece), 2 * std::min(count, kPiece), [&](int64_t task, int64_t last) {
    std::array<int64_t, kPiece> positions;
    while (task < last) {
      const int64_t first = task / rows * kPiece;
      const std::span piece(positions.data(), static_cast<size_t>(std::min(kPiece, count - first)));
      read_positions(indices, first, data, axis, piece);
      for (int64_t row = task % rows; row < rows && task < last; ++row, ++task)
        pick_elements(data.data<T>() + row * data.shape()[axis], piece, output.data<T>() + row * count + first);
    }
  });
}

}  // namespace

Shape taken_shape(const Shape& data, int64_t axis, const Shape& indices) {
  return joined(joined(data.slice(0, axis), indices), data.slice(axis + 1, data.rank()));
}

void take(const Threads& threads, const Tensor& data, int64_t axis, const Tensor& indices, Tensor& output) {
  if (output.size() == 0) return;
  const int64_t size = data.shape()[axis];
  const int64_t inner = data.shape().product(axis + 1, data.rank());
  CharacterCharge charge;
  for (int64_t row = 0; CharacterCharge::applies_to(data) && row < output.size() / inner; ++row) {
    const int64_t position = position_at(indices, row % indices.size(), data, axis);
    charge.add_part(data, (row / indices.size() * size + position) * inner, inner);
  }
  dispatch_by_size(data.type(), [&]<class T>() {
    if (inner == 1) return take_elements<T>(threads, data, axis, indices, output);
    threads.for_ranges(output.size() / inner, inner + 4, [&](int64_t first, int64_t last) {
      const T* block = data.data<T>() + first / indices.size() * size * inner;
      T* target = output.data<T>() + first * inner;
      for (int64_t row = first, i = first % indices.size(); row < last; ++row, target += inner) {
        const int64_t position = position_at(indices, i, data, axis);
        std::copy_n(block + position * inner, inner, target);
        if (++i < indices.size()) continue;
        i = 0;
        block += size * inner;
      }
    });
  });
}

Tensor take(const Threads& threads, const Tensor& data, int64_t axis, const std::vector<int64_t>& indices) {
  const Tensor list = Tensor::borrow(ElementType::Int64, {std::ssize(indices)}, indices.data());
  Tensor output(data.type(), taken_shape(data.shape(), axis, list.shape()));
  take(threads, data, axis, list, output);
  return output;
}

}  // namespace loadstone
