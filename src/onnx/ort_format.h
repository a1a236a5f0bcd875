// ONNX Runtime's own model format: .ort files, which are FlatBuffers.
#pragma once

#include "onnx/tensor_proto.h"

namespace loadstone::onnx {

// If the source is an .ort file, its content becomes the same model as ONNX. So every later step and limit holds for
// both formats. The weights are not copied: they become external data that lies in the file.
void translate_ort_format(Source& source);

}  // namespace loadstone::onnx
