// OrtTypeInfo and its views as a tensor, sequence, map or optional are all a ValueType.
#pragma once

#include <memory>

#include "loadstone/value.h"
#include "loadstone/value_type.h"
#include "ort_api/abi.h"

namespace loadstone::ort_api {

// ORT numbers three of the newest types differently from ONNX. Each throws for a type that the other side lacks.
ElementType element_type_from_client(int32_t number);
int32_t element_type_for_client(ElementType type);

OnnxType onnx_type_of(ValueType::Kind kind);

// Unknown where the value does not show it: for None, and for the items of an empty sequence.
ValueType type_of(const Value& value);

}  // namespace loadstone::ort_api
