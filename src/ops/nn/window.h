// The attributes and geometry that convolution and pooling share.
#pragma once

#include "kernels/convolution.h"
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

  // A pool takes its sizes as in ONNX Runtime. A window that is too large by less than a stride hangs over the end,
  // and one that is too large by less than two gives an axis of size 0. SAME may make the padding before negative.
  kernels::Window window_over(const Shape& spatial, const Shape& taps, bool is_pool = false) const;
  // For the operators that undo a window: the one whose output is `spatial`. Its padding after may be negative.
  kernels::Window window_making(const Shape& spatial, const Shape& taps) const;

  // The spatial axes of a convolution's weights. Throws if "kernel_shape" says otherwise.
  Shape taps_of(const Shape& weights) const;
  Shape strides(int64_t rank) const;
  Shape dilations(int64_t rank) const;

 private:
  enum class AutoPad { NotSet, SameUpper, SameLower, Valid };

  // With the given padding, and both sizes `spatial`.
  kernels::Window draft_window(const Shape& spatial, const Shape& taps) const;

  AutoPad auto_pad_;
  bool ceil_mode_;
  Shape kernel_shape_;
  Shape strides_;
  Shape dilations_;
  Shape pads_;
  Shape output_padding_;
  Shape output_shape_;
};

// Without input channels, every sum is empty, and `filters` and `window` have one tap that stands for all.
struct ConvolutionGeometry {
  ImageShape input;
  ImageShape output;
  kernels::Filters filters;
  kernels::Window window;
};

class ConvolutionAttributes : public WindowAttributes {
 public:
  explicit ConvolutionAttributes(const Attributes& attributes);

  int64_t groups() const { return groups_; }
  kernels::Filters filters_of(const Shape& weights) const;
  ConvolutionGeometry geometry_of(const Tensor& input, bool channels_last, const Shape& weights) const;

 private:
  int64_t groups_;
};

// An upgrade for convolutions. Where SAME and a stride above the kernel leave pixels unread, ONNX Runtime puts about
// half of them before the first window. This slices those off, so that kernels see no negative padding.
void skip_unread_pixels(Graph& graph, Node& node);

// Calls visit(tap, input pixel) for each tap of an output pixel's window that lies inside the image. All three are
// row-major numbers. This is the plain path, for any rank and type.
void for_each_tap(const kernels::Window& window, int64_t output_pixel, FunctionRef<void(int64_t, int64_t)> visit);

}  // namespace loadstone
