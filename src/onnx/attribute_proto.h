#pragma once

#include <optional>
#include <string>

#include "graph/attributes.h"
#include "onnx/tensor_proto.h"

namespace loadstone::onnx {

// At most one of the last three is set.
struct AttributeProto {
  std::string name;
  std::optional<Attribute> value;
  std::optional<Bytes> graph;
  std::string reference;  // In a function: the caller's attribute that gives the value.
};

AttributeProto read_attribute(Bytes message, Source& source);

// Reads only the attribute's graph and reference, and skips values that are expensive to decode.
AttributeProto read_attribute_links(Bytes message);

}  // namespace loadstone::onnx
