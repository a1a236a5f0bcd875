#include "ops/tensor/take.h"

#include "ops/character_charge.h"
#include "ops/indices.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {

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
    threads.for_ranges(output.size() / inner, inner + 4, [&](int64_t first, int64_t last) {
      const T* block = data.data<T>() + first / indices.size() * size * inner;
      T* target = output.data<T>() + first * inner;
      for (int64_t row = first, i = first % indices.size(); row < last; ++row, target += inner) {
        const int64_t position = position_at(indices, i, data, axis);
        if (inner == 1) {
          *target = block[position];
        } else {
          std::copy_n(block + position * inner, inner, target);
        }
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
