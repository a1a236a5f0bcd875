#pragma once

#include "graph/attributes.h"
#include "onnx/tensor_proto.h"

namespace loadstone::onnx {

// For a value as NodeDefinition has it. Throws for any other.
Attribute attribute_of(const std::string& name, const Tensor& tensor);

// Makes the source's content its model with the addition written in. The new weights become external data that lies in
// the addition's tensors.
void apply_addition(const GraphAddition& addition, Source& source);

}  // namespace loadstone::onnx
