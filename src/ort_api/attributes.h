#pragma once

#include <map>
#include <string>

#include "loadstone/tensor.h"
#include "ort_api/abi.h"

namespace loadstone::ort_api {

// OrtOpAttr.
struct AttributeHandle {
  std::string name;
  AttributeType type;
  Tensor value;  // As in NodeDefinition.
};

// Of several with one name, the last counts.
std::map<std::string, Tensor> attributes_by_name(const AttributeHandle* const* attributes, size_t count);

// For a count that a client passes as an int.
size_t count_of(int count, std::string_view what);

}  // namespace loadstone::ort_api
