#include "gpu/kernels/windows.h"

namespace loadstone::gpu {
namespace {

using kernels::WindowAxis;

// By item, down, across and channel.
shader::ivec4 steps_in_image(int64_t height, int64_t width, int64_t channels, bool channels_last) {
  const int64_t pixels = height * width;
  return channels_last ? quad(pixels * channels, width * channels, channels, 1)
                       : quad(pixels * channels, width, 1, pixels);
}

}  // namespace

shader::WindowParameters window_of(const WindowAxis& down, const WindowAxis& across, const shader::ivec4& input_steps,
                                   const shader::ivec4& output_steps) {
  for (const WindowAxis& axis : {down, across}) narrow(axis.position(axis.output, axis.taps) + axis.pad_before);
  return {quad(down.input, across.input, down.output, across.output),
          quad(down.taps, across.taps, down.dilation, across.dilation),
          quad(down.stride, across.stride, down.pad_before, across.pad_before), input_steps, output_steps};
}

shader::WindowParameters window_of(const kernels::Window& window, int64_t inputs, int64_t outputs, bool channels_last) {
  const WindowAxis down = window.down();
  const WindowAxis across = window.across();
  return window_of(down, across, steps_in_image(down.input, across.input, inputs, channels_last),
                   steps_in_image(down.output, across.output, outputs, channels_last));
}

std::string refusal_of_spatial_axes(int64_t count) {
  if (count < 0) return "its rank is not known before a run";
  return count == 1 || count == 2 ? "" : message("it has {} spatial axes", count);
}

}  // namespace loadstone::gpu
