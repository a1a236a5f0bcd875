// Between numbers and strings, as ONNX Runtime does it. The standard leaves the details open, but models look the
// text up in tables, so every character counts.
#pragma once

#include "base/narrow_float.h"
#include "loadstone/tensor.h"

namespace loadstone {

// `convert`, except where exactly one of the tensors holds strings. Floats are then written as by printf's "%.8g". A
// string is read as by strtod or strtoll: after any white space, and as far as it is a number.
void cast_elements(const Tensor& source, Tensor& target, NarrowRounding rounding = {});

}  // namespace loadstone
