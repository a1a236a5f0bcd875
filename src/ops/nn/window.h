// The attributes and geometry that convolution and pooling share.
#pragma once

#include "kernels/image_windows.h"
#include "ops/operator.h"

namespace loadstone {

// An image's shape by role, whichever order its axes are in.
struct ImageShape {
  int64_t batch;
  int64_t channels;
  Shape spatial;

  static ImageShape of(const Tensor& image, bool channels_last);
  Shape to_shape(bool channels_last) const;
};

class WindowAttributes {
 public:
  explicit WindowAttributes(const Attributes& attributes);

  // Empty if the attribute is left out.
  const Shape& kernel_shape() const { return kernel_shape_; }

  // With `may_be_empty`, a window that just fails to fit gives an axis of size 0, as the standard's formula does.
  kernels::Window window_over(const Shape& spatial, const Shape& taps, bool may_be_empty = false) const;

 private:
  enum class AutoPad { NotSet, SameUpper, SameLower, Valid };

  AutoPad auto_pad_;
  bool ceil_mode_;
  Shape kernel_shape_;
  Shape strides_;
  Shape dilations_;
  Shape pads_;
};

// Calls visit(tap, input pixel) for each tap of an output pixel's window that lies inside the image. All three are
// row-major numbers. This is the plain path, for any rank and type.
void for_each_tap(const kernels::Window& window, int64_t output_pixel, FunctionRef<void(int64_t, int64_t)> visit);

}  // namespace loadstone
