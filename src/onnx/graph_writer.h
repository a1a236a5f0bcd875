// Encodes a model that has been read, and perhaps rewritten in the operators of its own opsets.
#pragma once

#include "onnx/model_reader.h"

namespace loadstone::onnx {

// False if the model in memory has lost something that its file says, or mixes opsets through its functions.
bool can_encode(const Model& model);

// Makes the model the source's content. Its weights become external data that lies in its constants.
void encode_into(const Model& model, Source& source);

}  // namespace loadstone::onnx
