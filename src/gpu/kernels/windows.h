// The windows of convolutions and pools, as the shaders take them.
#pragma once

#include "gpu/kernels/view.h"
#include "ops/nn/window.h"

namespace loadstone::gpu {

// Both leave out the filter_steps.
shader::WindowParameters window_of(const kernels::WindowAxis& down, const kernels::WindowAxis& across,
                                   const shader::ivec4& input_steps, const shader::ivec4& output_steps);
shader::WindowParameters window_of(const kernels::Window& window, int64_t inputs, int64_t outputs, bool channels_last);

// Empty if the shaders take that many. A negative count is not known.
std::string refusal_of_spatial_axes(int64_t count);

}  // namespace loadstone::gpu
