#pragma once

#include "loadstone/value_type.h"
#include "onnx/wire.h"

namespace loadstone::onnx {

ValueType read_type(Bytes message);

ValueInfo read_value_info(Bytes message);

}  // namespace loadstone::onnx
