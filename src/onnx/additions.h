#pragma once

#include "onnx/tensor_proto.h"

namespace loadstone::onnx {

// Makes the source's content its model with the addition written in. The new weights become external data that lies in
// the addition's tensors.
void apply_addition(const GraphAddition& addition, Source& source);

}  // namespace loadstone::onnx
