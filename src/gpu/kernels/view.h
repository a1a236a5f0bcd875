#pragma once

#include "gpu/kernel.h"
#include "gpu/shaders/interface.h"

namespace loadstone::gpu {

// Strided elements in the device's memory.
struct View {
  Memory memory;
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  static View dense(const Memory& memory, const Shape& shape);

  View broadcast_to(const Shape& target) const;
  View transposed(const Shape& order) const;
  // `count` of its entries along one axis.
  View part(int64_t axis, int64_t first, int64_t count) const;
};

inline View input_view(KernelContext& context, int index) {
  return View::dense(context.input_memory(index), context.input(index).shape());
}
inline View output_view(KernelContext& context, int index) {
  return View::dense(context.output_memory(index), context.output_shape(index));
}
inline View scratch_view(KernelContext& context, const Shape& shape) {
  return View::dense(context.scratch(shape.element_count()), shape);
}

// Throws if a number does not fit.
shader::ivec4 quad(int64_t x, int64_t y = 0, int64_t z = 0, int64_t w = 0);

// Joins the axes that lie side by side in all views, and writes each one's size and then its strides to as many quads
// as `axes` has for it. Returns their number.
int describe_axes(const Shape& shape, std::span<const Shape> strides, std::span<shader::ivec4> axes);

// The workgroups for one thread per element.
int64_t groups_for(int64_t elements);

}  // namespace loadstone::gpu
