#include "gpu/kernels/view.h"

#include "base/arithmetic.h"
#include "ops/shapes.h"
#include "ops/strided_loop.h"

namespace loadstone::gpu {

View View::dense(const Memory& memory, const Shape& shape) { return {memory, shape, strides_of(shape)}; }

View View::broadcast_to(const Shape& target) const {
  return {memory, target, broadcast_strides(shape, strides, target.rank()), offset};
}

View View::transposed(const Shape& order) const {
  return {memory, permuted(shape, order), permuted(strides, order), offset};
}

View View::part(int64_t axis, int64_t first, int64_t count) const {
  View result = *this;
  result.offset += first * strides[axis];
  result.shape[axis] = count;
  return result;
}

shader::ivec4 quad(int64_t x, int64_t y, int64_t z, int64_t w) {
  return {{narrow(x), narrow(y), narrow(z), narrow(w)}};
}

int describe_axes(const Shape& shape, std::span<const Shape> strides, std::span<shader::ivec4> axes) {
  const WideStridedLoop loop(shape, strides);
  const auto rank = static_cast<size_t>(loop.sizes().rank());
  if (rank > shader::kMostAxes)
    fail(ErrorCode::ProviderFail, "the shape {} has too many axes for the GPU. Use the CPU.", shape);
  for (size_t axis = 0; axis < rank; ++axis) {
    shader::ivec4* own = &axes[axis * axes.size() / shader::kMostAxes];
    own[0][0] = narrow(loop.sizes()[static_cast<int64_t>(axis)]);
    for (size_t view = 0; view < strides.size(); ++view)
      own[(view + 1) / 4][(view + 1) % 4] = narrow(loop.strides(view)[static_cast<int64_t>(axis)]);
  }
  return static_cast<int>(rank);
}

int64_t groups_for(int64_t elements) { return ceil_div<int64_t>(elements, shader::kThreads); }

}  // namespace loadstone::gpu
