#include "ops/tensor/index_paths.h"

#include "ops/indices.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_loop.h"

namespace loadstone {

void check_element_indices(const Tensor& data, const Tensor& indices, int64_t axis) {
  require_rank(indices, "the indices", data.rank());
  axis = normalize_axis(axis, data.rank());
  for (int64_t other = 0; other < data.rank(); ++other) {
    if (other != axis && indices.shape()[other] > data.shape()[other]) {
      fail_argument("the indices are {}, but may exceed the data {} only on axis {}.", indices, data, axis);
    }
  }
}

void for_each_element_index(const Threads& threads, const Tensor& data, const Tensor& indices, int64_t axis,
                            FunctionRef<void(int64_t, std::span<const int64_t>)> visit) {
  if (indices.size() == 0) return;
  axis = normalize_axis(axis, data.rank());
  Shape strides = strides_of(data.shape());
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  const StridedLoop loop(indices.shape(), {strides_of(indices.shape()), strides});
  loop.for_each_run(threads, 8, [&](const StridedLoop::Offsets& at, int64_t count) {
    std::array<int64_t, 256> offsets;
    for (int64_t done = 0; done < count; done += std::ssize(offsets)) {
      const std::span piece(offsets.data(), std::min(offsets.size(), static_cast<size_t>(count - done)));
      const auto locate = [&](const auto* index, int64_t start, int64_t step, int64_t size, int64_t stride) {
        for (int64_t i = 0; i < std::ssize(piece); ++i, start += step) {
          const bool is_plain = static_cast<uint64_t>(index[i]) < static_cast<uint64_t>(size);
          piece[i] = start + stride * (is_plain ? index[i] : position_at(indices, at[0] + done + i, data, axis));
        }
      };
      dispatch<int64_t, int32_t>(indices.type(), [&]<class Index>() {
        locate(indices.data<Index>() + at[0] + done, at[1] + done * loop.step(1), loop.step(1), data.shape()[axis],
               axis_stride);
      });
      visit(at[0] + done, piece);
    }
  });
}

Shape picked_shape(const Tensor& data, const Tensor& indices, int64_t batch_axes) {
  require_rank_at_least(indices, "the indices", batch_axes + 1);
  const Shape& shape = indices.shape();
  if (shape.back() > data.rank() - batch_axes || shape.slice(0, batch_axes) != data.shape().slice(0, batch_axes)) {
    fail_argument("the indices are {}, which do not fit the data {} with {} batch axes.", indices, data, batch_axes);
  }
  return joined(shape.slice(0, shape.rank() - 1), data.shape().slice(batch_axes + shape.back(), data.rank()));
}

void for_each_index_tuple(const Threads& threads, const Tensor& data, const Tensor& indices, int64_t batch_axes,
                          IndexVisit visit) {
  const int64_t length = indices.shape().back();
  const int64_t per_item = indices.shape().product(batch_axes, indices.rank() - 1);
  const int64_t slice = data.shape().product(batch_axes + length, data.rank());
  threads.for_ranges(indices.shape().product(0, indices.rank() - 1), slice + 8, [&](int64_t first, int64_t last) {
    for (int64_t tuple = first; tuple < last; ++tuple) {
      int64_t offset = batch_axes > 0 ? tuple / per_item : 0;
      for (int64_t i = 0; i < length; ++i) {
        offset = offset * data.shape()[batch_axes + i] + position_at(indices, tuple * length + i, data, batch_axes + i);
      }
      visit(tuple, offset * slice);
    }
  });
}

void require_whole_bytes(const Tensor& data) {
  if (kSubByte.has(data.type())) fail_argument("the data is {}, but must have elements of whole bytes.", data);
}

}  // namespace loadstone
